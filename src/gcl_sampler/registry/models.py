"""Registered encoders, and the gate in front of the alias `champion`."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gcl_sampler.registry.score import Score
from gcl_sampler.registry.store import Run, Store, open_store
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import file_digest
from gcl_sampler.support.store import cached_file

MODEL = "gcl-encoder"
CHAMPION = "champion"
CHAMPION_URI = f"models:/{MODEL}@{CHAMPION}"
_MODEL_URI = re.compile(
    r"models:/(?P<name>[^/@]+)(?:@(?P<alias>[\w-]+)|/(?P<version>\d{1,9}|latest))", re.ASCII
)
_FOLDER = "encoder"


@dataclass(frozen=True)
class Version:
    number: int
    digest: str
    champion: bool
    reason: str  # why it was or was not made champion, and any rollback since


class Registry:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._client = store.client

    def versions(self) -> list[Version]:
        champion = self._champion()
        return [_describe(entry, champion) for entry in self._entries(MODEL)]

    def register(
        self,
        encoder: Path,
        run: Run,
        score: Score,
        rescore: Callable[[Path], Score],
        error_budget_percent: float,
    ) -> Version:
        """Add a version, which becomes champion if it beats the present one. A known digest changes nothing.

        `rescore` measures the champion as `score` was measured: its old figures may rest on other workloads.
        """
        digest = file_digest(encoder)
        with self._store.exclusive():
            known = [entry for entry in self._entries(MODEL) if entry.tags.get("digest") == digest]
            entry = known[0] if known else self._add(encoder, digest, run, score)
            # A version without a reason was interrupted before the gate.
            if not entry.description:
                self._gate(entry, score, rescore, error_budget_percent)
            return self._version(entry.version)

    def roll_back(self, to: int | None = None) -> Version:
        """Give the alias back to the champion before this one, or to version `to`."""
        with self._store.exclusive():
            champion = self._champion()
            if champion is None:
                raise InputError(f"{MODEL} has no champion to roll back.")
            target = champion.tags.get("replaced") if to is None else to
            if target is None:
                raise InputError(
                    f"version {champion.version} is the first champion: there is none to go back to."
                )
            entry = self._client.get_model_version(MODEL, str(target))
            if entry.version != champion.version:
                self._client.set_registered_model_alias(MODEL, CHAMPION, entry.version)
                self._explain(champion, f"Rolled back to version {entry.version}.")
                self._explain(entry, f"Restored in place of version {champion.version}.")
            return self._version(entry.version)

    def resolve(self, uri: str) -> Path:
        """A local copy of the ONNX file that a `models:/` URI names."""
        name, alias, version = _parse(uri)
        if alias:
            return self._download(self._client.get_model_version_by_alias(name, alias))
        if version == "latest" and (entries := self._entries(name)):
            return self._download(entries[-1])
        return self._download(self._client.get_model_version(name, version))

    def _gate(self, entry: Any, score: Score, rescore: Callable[[Path], Score], budget: float) -> None:
        champion = self._champion()
        if champion is None or champion.version == entry.version:
            wins, reason = True, f"Promoted: {score} on validation, with no other champion."
        else:
            held = rescore(self._download(champion))
            wins = score.beats(held, budget)
            reason = (
                f"{'Promoted' if wins else 'Not promoted'}: {score} on validation, against {held} for version"
                f" {champion.version}; errors up to {budget:g}% count as equal."
            )
            if wins:
                self._client.set_model_version_tag(MODEL, entry.version, "replaced", champion.version)
        if wins:
            self._client.set_registered_model_alias(MODEL, CHAMPION, entry.version)
        self._explain(entry, reason)

    def _add(self, encoder: Path, digest: str, run: Run, score: Score) -> Any:
        import mlflow.onnx
        import onnx

        with tempfile.TemporaryDirectory() as directory:
            folder = Path(directory) / _FOLDER
            mlflow.onnx.save_model(
                onnx.load(encoder),
                str(folder),
                save_as_external_data=False,
                onnx_execution_providers=["CPUExecutionProvider"],
                pip_requirements=["onnxruntime"],
            )
            # The digest is of these very bytes, whatever MLflow would write.
            (folder / "model.onnx").write_bytes(encoder.read_bytes())
            run.attach(folder, f"{_FOLDER}/{digest}")
        if not self._models():
            self._client.create_registered_model(MODEL, description="Embeds kernel launches for GCL-Sampler.")
        source = f"{self._client.get_run(run.id).info.artifact_uri}/{_FOLDER}/{digest}"
        tags = {"digest": digest, **{f"validation_{name}": value for name, value in vars(score).items()}}
        return self._client.create_model_version(MODEL, source, run.id, tags)

    def _download(self, entry: Any) -> Path:
        from mlflow.artifacts import download_artifacts

        uri = f"models:/{entry.name}/{entry.version}"
        source = self._client.get_model_version_download_uri(entry.name, entry.version)
        with tempfile.TemporaryDirectory() as directory:
            copy = Path(
                download_artifacts(f"{source}/model.onnx", dst_path=directory, tracking_uri=self._store.uri)
            )
            digest = file_digest(copy)
            if digest != entry.tags.get("digest", digest):
                raise InputError("the stored encoder is not the one that was registered.", uri)
            return cached_file("encoders", f"{digest}.onnx", copy.read_bytes())

    def _explain(self, entry: Any, sentence: str) -> None:
        self._client.update_model_version(
            MODEL, entry.version, f"{entry.description or ''} {sentence}".strip()
        )

    def _models(self) -> list[Any]:
        return list(self._client.search_registered_models(f"name = '{MODEL}'"))

    def _entries(self, name: str) -> list[Any]:
        entries = self._client.search_model_versions(f"name = {name!r}")
        return sorted(entries, key=lambda entry: int(entry.version))

    def _champion(self) -> Any:
        if self._models() and CHAMPION in self._client.get_registered_model(MODEL).aliases:
            return self._client.get_model_version_by_alias(MODEL, CHAMPION)
        return None

    def _version(self, number: int | str) -> Version:
        return _describe(self._client.get_model_version(MODEL, number), self._champion())


def _describe(entry: Any, champion: Any) -> Version:
    is_champion = champion is not None and champion.version == entry.version
    return Version(int(entry.version), entry.tags.get("digest", ""), is_champion, entry.description or "")


def _parse(uri: str) -> tuple[str, str | None, str | None]:
    if not (match := _MODEL_URI.fullmatch(uri)):
        raise InputError(
            "is not a registered model's URI.", uri, hint=f"Write {CHAMPION_URI} or models:/{MODEL}/1."
        )
    return match["name"], match["alias"], match["version"]


def resolve_encoder(reference: str) -> Path:
    """The ONNX file for a `models:/` URI or a plain path."""
    if not reference.startswith("models:"):
        return Path(reference)
    _parse(reference)
    with open_store(create=False) as store:
        return Registry(store).resolve(reference)
