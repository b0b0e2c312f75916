"""One session's state, and the operations that span several of its components."""

import functools
from collections.abc import Callable, Mapping
from enum import StrEnum, auto
from threading import RLock
from typing import Any

from mlcore.cache import with_card_metadata
from mlcore.data.sample_datasets import SAMPLES, sample
from mlcore.option_specs import Stage
from mlcore.parallel.job_queue import JobQuota, JobState, report_progress
from mlcore.plan import Plan, list_options
from mlcore.run import Run
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.table import Table
from mlcore.storage.run_store import RunMetadata, RunStore
from pages.server.quotas import UNLIMITED_QUOTA, Quota
from pages.server.worker_pool import submit_training_job
from pages.state.active_run import ActiveRun, MitigationBaseline
from pages.state.batch_scoring import BatchScoring
from pages.state.dataset import DatasetState, LoadedTable, TableSource
from pages.state.plan_editor import PlanEditor
from pages.state.training import Training


class SessionType(StrEnum):
    OWNER = auto()
    BROWSER = auto()
    TAB = auto()  # The browser rejects cookies.


def _get_requested_plan(run: Run) -> Plan:
    """Return the unresolved plan that `run` was trained with, and its current card metadata."""
    return run.prepared_data.plan.with_options(**run.plan.get_card_metadata())


class Workspace:
    """A session's dataset, settings, training job, active run and file of new rows.

    The tabs of one browser share it from several threads. Pages only read fields and call methods,
    and every method mutates under one lock. `identity` may fetch the workspace's downloads.
    """

    def __init__(
        self,
        history: RunStore | None = None,
        quota: Quota = UNLIMITED_QUOTA,
        session_type: SessionType = SessionType.OWNER,
        identity: str = "",
    ) -> None:
        self.history = history or RunStore()
        self.quota = quota
        self.session_type = session_type
        self.identity = identity
        self._lock = RLock()
        self.dataset = DatasetState(quota, self._lock)
        self.plan_editor = PlanEditor(self.dataset, self._lock)
        self.training: Training | None = None
        self.active_run: ActiveRun | None = None
        self.batch_scoring = BatchScoring(quota, self._lock)
        self.run_counter = 0  # Counts trained and reopened runs. Widget keys include it.

    @property
    def table(self) -> Table | None:
        return self.dataset.loaded.table if self.dataset.loaded else None

    @property
    def run(self) -> Run | None:
        return self.active_run.run if self.active_run else None

    @property
    def job_quota(self) -> JobQuota:
        return JobQuota(self.history, self.quota.minutes)

    @property
    def is_training(self) -> bool:
        training = self.training
        return training is not None and not training.job.finished_event.is_set()

    @property
    def is_run_stale(self) -> bool:
        """Whether the table or the settings differ from those of the active run."""
        active_run = self.get_active_run()
        if active_run.origin is not self.dataset.loaded:
            return True
        try:
            plan = self.plan_editor.build_plan()
        except InputError:
            return True
        run_plan = active_run.run.prepared_data.plan
        return not run_plan.is_equivalent_to(plan, ignoring=list_options(Stage.EXPORT))

    def get_active_run(self) -> ActiveRun:
        assert self.active_run is not None
        return self.active_run

    def try_load_source(self, source: TableSource) -> bool:
        """Load `source`, and return whether it succeeded. A failure keeps the table and settings."""
        if loaded := self.dataset.try_read_source(source):
            self._set_loaded_table(loaded)
        return loaded is not None

    def try_load_sample(self, name: str, row_count: int | None) -> bool:
        metadata = SAMPLES[name]
        table = sample(name, row_count if metadata.resizable else None)
        if is_loaded := self.try_load_source(TableSource(metadata.title, table, sample_name=name)):
            self.plan_editor.replace_settings(metadata.options)
        return is_loaded

    def _set_loaded_table(self, loaded: LoadedTable) -> None:
        with self._lock:
            previous = self.dataset.loaded
            if previous is None or not previous.is_compatible_with(loaded):
                self.plan_editor.remove_nonportable_options()
            self.dataset.set_loaded(loaded)

    def _restore_draft(self, loaded: LoadedTable, plan: Plan) -> None:
        with self._lock:
            self.dataset.set_loaded(loaded)
            self.plan_editor.copy_plan(plan)

    def _read_run_table(self, run: Run) -> LoadedTable:
        table = run.prepared_data.table
        source = TableSource(table.name, table, table.read_options.to_dict())
        try:
            return self.dataset.read_source(source)
        except InputError as error:
            raise InputError(t"{table.name}: {error}") from None

    def train(
        self,
        notes: str = "",
        mitigation_baseline: MitigationBaseline | None = None,
        return_page_name: str | None = None,
    ) -> None:
        """Train on the loaded table with the current settings, unless a training is pending."""
        from mlcore.training.trainer import train_prepared_data

        self.plan_editor.get_prepared_data()  # Slow, so it is cached before the lock blocks other tabs.
        with self._lock:
            prepared_data = self.plan_editor.get_prepared_data()
            train_function = functools.partial(train_prepared_data, prepared_data, report_progress)
            self.submit_training(train_function, notes, mitigation_baseline, return_page_name)

    def retrain(
        self,
        change_description: str,
        changes: Mapping[str, Any],
        return_page_name: str,
        mitigation_baseline: MitigationBaseline | None = None,
    ) -> None:
        """Train on the active run's table and settings, with `changes` applied.

        `change_description` goes into the new run's notes.
        """
        with self._lock:
            active_run = self.get_active_run()
            plan = _get_requested_plan(active_run.run).with_options(**changes)
            self._restore_draft(active_run.origin, plan)
        notes = active_run.format_revision_notes(change_description)
        self.train(notes, mitigation_baseline, return_page_name)

    def refit(self) -> None:
        """Fit the active run's resolved plan again."""
        from mlcore.training.trainer import refit

        with self._lock:
            active_run = self.get_active_run()
            self._restore_draft(active_run.origin, active_run.run.plan)
            self.submit_training(functools.partial(refit, active_run.run))

    def submit_training(
        self,
        train_function: Callable[[], Run],
        notes: str = "",
        mitigation_baseline: MitigationBaseline | None = None,
        return_page_name: str | None = None,
    ) -> None:
        """Submit a job that saves `train_function()`, which must train on the loaded table."""
        with self._lock:
            if self.training and self.training.is_pending:
                return
            if self.active_run:
                self.active_run.analyses.cancel_unfinished()
            job_function = functools.partial(self.history.train_and_save, train_function, notes)
            job = submit_training_job(job_function, self.job_quota)
            origin = self.dataset.get_loaded()
            self.training = Training(job, origin, mitigation_baseline, return_page_name)

    def collect_finished_jobs(self) -> Training | None:
        """Collect finished analyses. If the training is done, activate its run and return it."""
        with self._lock:
            if self.active_run:
                self.active_run.analyses.collect_results()
            training = self.training
            if training is None or training.job.state != JobState.DONE:
                return None
            self.training = None
            self.run_counter += 1
            run, save_result = training.job.result
            self._activate_run(run, save_result, training.origin, training.mitigation_baseline)
            return training

    def _activate_run(
        self,
        run: Run,
        save_result: RunMetadata | InputError,
        origin: LoadedTable,
        mitigation_baseline: MitigationBaseline | None = None,
    ) -> None:
        active_run = ActiveRun(
            run, save_result, origin, self.history, self.job_quota, self._lock, mitigation_baseline
        )
        if previous := self.active_run:
            previous.analyses.cancel_unfinished()
            self.batch_scoring.handle_run_change(previous, active_run)
            if mitigation_baseline:
                active_run.add_mitigation_attempts(previous.mitigation_attempts)
        self.active_run = active_run
        active_run.analyses.submit_default_analyses()

    def open_run(self, run_id: str) -> None:
        """Activate a saved run, and load its table and settings."""
        run = self.history.open(run_id)
        loaded = self._read_run_table(run)
        with self._lock:
            self._restore_draft(loaded, _get_requested_plan(run))
            self.run_counter += 1
            self.batch_scoring.select_population(None)  # A saved run stores no scored file.
            self._activate_run(run, self.history.read_metadata(run_id), loaded)

    def reuse_run_settings(self, run_id: str) -> None:
        """Copy a saved run's settings. Load its table too, unless the loaded one has its columns."""
        run = self.history.open(run_id)
        required_columns = {*run.features, *run.plan.get_column_roles()}
        loaded = self.dataset.loaded
        if loaded is None or not required_columns <= set(loaded.table.feature_types):
            loaded = self._read_run_table(run)
        self._restore_draft(loaded, _get_requested_plan(run))

    def annotate_run(self, run_id: str, **changes: Any) -> None:
        """Change fields of a saved run's `RunMetadata`."""
        with self._lock:
            self._update_active_metadata(run_id, self.history.update(run_id, **changes))

    def delete_run(self, run_id: str) -> None:
        with self._lock:
            self.history.delete(run_id)
            self._update_active_metadata(run_id, None)

    def restore_run(self, run_id: str) -> None:
        with self._lock:
            self.history.restore(run_id)
            self._update_active_metadata(run_id, self.history.read_metadata(run_id))

    def _update_active_metadata(self, run_id: str, metadata: RunMetadata | None) -> None:
        if self.active_run:
            self.active_run.update_metadata(run_id, metadata)

    def set_card_option(self, option: str, value: Any) -> None:
        """Set an option of `Stage.EXPORT` on the active run. No score or prediction changes."""
        with self._lock:
            active_run = self.get_active_run()
            active_run.analyses.update_card_metadata(**{option: value})
            if not self.is_run_stale:
                self.plan_editor.set_option(option, value)
            if active_run.metadata:
                card_metadata = active_run.run.plan.get_card_metadata()
                self.annotate_run(active_run.metadata.id, card_metadata=card_metadata)

    def revise(self, **options: Any) -> None:
        """Apply a new threshold or budget to the run, and keep `options` for the next training."""
        from mlcore.reporting.presenters.registry import get_presenter
        from mlcore.training.evaluation import revise

        with self._lock:
            active_run = self.get_active_run()
            run = active_run.run
            if not self.is_run_stale:
                self.plan_editor.replace_stage_settings(Stage.DECIDE, options)
        revised_run = with_card_metadata(revise(run, **options), **run.plan.get_card_metadata())
        change_description = get_presenter(revised_run).describe_operating_point()
        scored_source = self.batch_scoring.source
        if "top_k" in options and self.batch_scoring.is_campaign_file and scored_source:
            change_description += f", for {scored_source.name}"
        notes = active_run.format_revision_notes(change_description)
        _, save_result = self.history.train_and_save(lambda: revised_run, notes)
        with self._lock:
            if self.run is run:  # Otherwise another tab has replaced the run.
                self._activate_run(revised_run, save_result, active_run.origin)
