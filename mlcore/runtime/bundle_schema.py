"""The content of a bundle's schema.json."""

import json
import zipfile
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from .conditions import Condition, Predicate
from .exceptions import InputError
from .input_validation import TrainingProfile
from .schema import Column, Schema

SCHEMA_FORMAT = 2


class TrainingMetadata(BaseModel):
    """The aliases are the keys in schema.json."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    row_count: int = Field(alias="rows")
    read_options: dict[str, Any] = Field(alias="reading")
    target_columns: tuple[Column, ...] = Field(alias="columns")  # Empty for clustering.
    yes_if: Predicate | None = None
    profile: TrainingProfile = Field(default=TrainingProfile(), alias="familiar")


class BundleSchema(Schema):
    """The schema of the model's inputs, with all else that scoring needs beside the model."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    format: int = SCHEMA_FORMAT
    task: dict[str, Any] = Field(alias="question")
    where: tuple[Condition, ...] = ()
    training: TrainingMetadata


def load_bundle_schema(root: Path | zipfile.Path) -> BundleSchema:
    """Read the schema of the bundle at `root`, migrating an earlier format."""
    content = json.loads((root / "schema.json").read_bytes())
    if content["format"] > SCHEMA_FORMAT:
        raise InputError(
            f"The bundle was written by a newer mlcore: schema.json has format {content['format']}, "
            f"and this version reads up to format {SCHEMA_FORMAT}. Upgrade mlcore."
        )
    if content["format"] == 1 and (root / "plan.json").exists():
        content["training"]["yes_if"] = json.loads((root / "plan.json").read_bytes()).get("yes_if")
    return BundleSchema.model_validate(content, extra="forbid")
