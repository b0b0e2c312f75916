"""The settings of the next training. Every edit and every invalidation goes through `PlanEditor`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from threading import RLock
from types import MappingProxyType
from typing import Any

from mlcore.data.derived_columns import DerivedColumn
from mlcore.findings import Suggestion
from mlcore.option_specs import SUPERVISION, Section, Stage
from mlcore.plan import OPTION_SPECS, Plan
from mlcore.run import PreparedData
from mlcore.runtime.exceptions import InputError
from mlcore.runtime.table import Table
from mlcore.training.data_preparation import prepare_data, update_prepared_data
from pages.state.dataset import COLUMN_TYPES, DatasetState

# The roles other than a column type, and the option that lists the columns of each.
OPTIONS_BY_COLUMN_ROLE = {"ignored": "drop", "sensitive": "sensitive"}


def list_section_options(section: Section) -> list[str]:
    return [name for name, spec in OPTION_SPECS.items() if spec.section is section]


def _is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, Collection) and not value)


def _iter_stale_options(
    changed_option: str, settings: Mapping[str, Any], visited_options: set[str]
) -> Iterator[str]:
    """Yield the options that a change to `changed_option` invalidates, transitively."""
    for name, spec in OPTION_SPECS.items():
        # Resetting an unset option changes nothing, except for the task, which is then inferred.
        has_value = name in settings or name == "task"
        if changed_option in spec.reset_by and has_value and name not in visited_options:
            visited_options.add(name)
            yield name
            yield from _iter_stale_options(name, settings, visited_options)


def _is_clustering(settings: Mapping[str, Any]) -> bool:
    return settings.get("task") == "clustering"


class PlanEditor:
    """The options that the user has set. Read options belong to the dataset's source."""

    def __init__(self, dataset: DatasetState, lock: RLock) -> None:
        self._dataset = dataset
        self._lock = lock
        self._settings: dict[str, Any] = {}  # Replaced on each edit, so that reads need no lock.
        self._prepared_data_cache: tuple[Table, PreparedData] | None = None

    @property
    def settings(self) -> Mapping[str, Any]:
        return MappingProxyType(self._settings)

    @property
    def has_task(self) -> bool:
        return "target" in self._settings or _is_clustering(self._settings)

    def get_option(self, option: str) -> Any:
        """Return the value of `option`, or its default if it is unset."""
        return self._settings.get(option, OPTION_SPECS[option].default)

    def has_settings_in(self, section: Section) -> bool:
        return any(OPTION_SPECS[option].section is section for option in self._settings)

    def set_option(self, option: str, value: Any) -> None:
        """Set `option`, and reset the options that depend on it. None or an empty value unsets it."""
        with self._lock:
            previous_settings = self._settings
            value = None if _is_unset(value) else value
            if value == previous_settings.get(option):
                return
            preserved_options = {option}
            if option == "target" and not self.has_task and "task" in previous_settings:
                preserved_options.add("task")  # It was selected for the target that now follows.
            stale_options = _iter_stale_options(option, previous_settings, set(preserved_options))
            settings = previous_settings | dict.fromkeys(stale_options) | {option: value}
            if option == "task" and value == "ranking":
                settings["population"] = len(self._dataset.get_loaded().table.frame)
            self._commit_edit(settings, preserved_options)

    def unset_option(self, option: str) -> None:
        """Unset only `option`. The options that depend on it may remain valid under its default."""
        with self._lock:
            self.replace_settings(self._settings | {option: None})

    def remove_nonportable_options(self) -> None:
        """Unset the options that do not carry over to a table with other columns."""
        with self._lock:
            settings = self._settings.items()
            self._commit_edit(
                {option: value for option, value in settings if OPTION_SPECS[option].is_portable}
            )

    def _commit_edit(self, settings: dict[str, Any], preserved_options: Iterable[str] = ()) -> None:
        if _is_clustering(settings) != _is_clustering(self._settings):
            stale_options = _iter_stale_options(SUPERVISION, self._settings, set(preserved_options))
            settings = settings | dict.fromkeys(stale_options)
        self.replace_settings(settings)

    def replace_settings(self, settings: Mapping[str, Any]) -> None:
        """Replace all settings. They are taken to be consistent, so nothing is invalidated."""
        with self._lock:
            self._settings = {
                option: value for option, value in settings.items() if not _is_unset(value)
            }

    def replace_stage_settings(self, stage: Stage, settings: Mapping[str, Any]) -> None:
        """Unset the options of `stage`, and then set `settings`."""
        with self._lock:
            other_settings = {
                option: value
                for option, value in self._settings.items()
                if OPTION_SPECS[option].stage is not stage
            }
            self.replace_settings({**other_settings, **settings})

    def copy_plan(self, plan: Plan) -> None:
        """Replace all settings by those of `plan`, except for its read options."""
        options = (name for name in plan.to_dict() if OPTION_SPECS[name].stage is not Stage.READ)
        self.replace_settings({name: getattr(plan, name) for name in options})

    def add_value(self, option: str, value: Any) -> None:
        """Append `value` to the list option `option`, unless it is there already."""
        with self._lock:
            self.set_option(option, list(dict.fromkeys([*self.get_option(option), value])))

    def remove_value(self, option: str, value: Any) -> None:
        with self._lock:
            self.set_option(option, [other for other in self.get_option(option) if other != value])

    def set_mapping_value(self, option: str, key: str, value: Any) -> None:
        """Set `key` in the mapping option `option`. None removes the key."""
        with self._lock:
            pairs = (self.get_option(option) | {key: value}).items()
            self.set_option(option, {pair[0]: pair[1] for pair in pairs if pair[1] is not None})

    def set_model_parameter(self, model: str, parameter: str, value: Any) -> None:
        with self._lock:
            parameters = self.get_option("parameters").get(model, {})
            self.set_mapping_value("parameters", model, parameters | {parameter: value})

    def add_column(self, option: str, column: str) -> None:
        """Add `column` to `option`, in place of any earlier choice to keep or drop it."""
        with self._lock:
            self._reset_column_usage(column)
            self.add_value(option, column)

    def _reset_column_usage(self, column: str) -> None:
        for option in list_section_options(Section.COLUMNS):
            self.remove_value(option, column)

    def remove_derived_column(self, definition: DerivedColumn) -> None:
        with self._lock:
            self._reset_column_usage(definition.name)
            self.remove_value("derive", definition)

    def set_column_role(self, column: str, role: str) -> None:
        """Give `column` one of `COLUMN_TYPES` or `OPTIONS_BY_COLUMN_ROLE` as its role.

        If the column cannot be read as that type, only the dataset's `failure` changes.
        """
        loaded = self._dataset.get_loaded()
        is_new_type = role in COLUMN_TYPES and role != loaded.table.feature_types[column]
        if is_new_type and not self._dataset.try_reload(
            loaded.source.with_column_type(column, role)
        ):
            return
        with self._lock:
            self._reset_column_usage(column)
            self.remove_value("sensitive", column)
            self.set_mapping_value("order", column, None)
            if role in OPTIONS_BY_COLUMN_ROLE:
                self.add_column(OPTIONS_BY_COLUMN_ROLE[role], column)
        if role in COLUMN_TYPES and not self._is_feature(column):
            self.add_column("keep", column)  # Overrides the check that excludes it.

    def _is_feature(self, column: str) -> bool:
        prepared_data = self.try_get_prepared_data()
        features = prepared_data.features if prepared_data else ()
        return any(feature.name == column for feature in features)

    def set_sensitive_columns(self, columns: Sequence[str]) -> None:
        with self._lock:
            for column in set(columns).difference(self.get_option("sensitive")):
                self.set_column_role(column, "sensitive")
            self.set_option("sensitive", list(columns))

    def is_suggestion_applied(self, suggestion: Suggestion) -> bool:
        option, value = suggestion
        current_value = getattr(self.build_plan(), option)
        if OPTION_SPECS[option].is_collection:
            return value in current_value
        return value == current_value

    def apply_suggestion(self, suggestion: Suggestion) -> None:
        option, value = suggestion
        spec = OPTION_SPECS[option]
        if spec.stage is Stage.READ:
            source = self._dataset.get_loaded().source
            if spec.is_collection:
                value = [*source.read_options.get(option, ()), value]
            self._dataset.try_reload(source.with_options(**{option: value}))
        elif spec.section is Section.COLUMNS:
            self.add_column(option, value)
        elif spec.is_collection:
            self.add_value(option, value)
        else:
            self.set_option(option, value)

    def build_plan(self) -> Plan:
        with self._lock:
            read_options = self._dataset.get_loaded().table.read_options
            return Plan.from_dict(self._settings | read_options.to_dict())

    def get_prepared_data(self) -> PreparedData:
        """Return the `PreparedData` of the loaded table and the settings. The last one is cached."""
        with self._lock:
            table = self._dataset.get_loaded().table
            plan = self.build_plan()
            cached_table, prepared_data = self._prepared_data_cache or (None, None)
        if prepared_data is None or cached_table is not table:
            prepared_data = prepare_data(table, plan)
        elif prepared_data.plan != plan:
            prepared_data = update_prepared_data(prepared_data, table, plan)
        with self._lock:
            self._prepared_data_cache = (table, prepared_data)
        return prepared_data

    def try_get_prepared_data(self) -> PreparedData | None:
        try:
            return self.get_prepared_data()
        except InputError:
            return None
