"""Registered encoders, and the aliases `champion` and `challenger`."""

import json
import re
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gcl_sampler.encoder import load_encoder, released_encoder_path
from gcl_sampler.registry.gate import CANDIDATE, GateVerdict, overall
from gcl_sampler.registry.packaging import MODEL_FILE, save_model
from gcl_sampler.registry.runs import COMMIT_TAG, OVERRIDES_TAG, RunDataset, TrackedRun, source_tags
from gcl_sampler.registry.store import TrackingStore, open_tracking_store
from gcl_sampler.support.console import notice
from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import file_digest, require_version
from gcl_sampler.support.store import cached_file

MODEL = "gcl-encoder"
CHAMPION = "champion"
CHALLENGER = "challenger"
CHAMPION_URI = f"models:/{MODEL}@{CHAMPION}"
RELEASED = "released"
SCORES_VERSION = 1
_MODEL_URI = re.compile(
    r"models:/(?P<name>[^/@]+)(?:@(?P<alias>[\w-]+)|/(?P<version>\d{1,9}|latest))", re.ASCII
)
_DESCRIPTION = "Embeds GPU kernel launches from their traces, and predicts their cycles."
_MAX_DESCRIPTION_LENGTH = 5000
# A version's tags: the version that it replaced as champion, and what the gate last refused it on.
_REPLACED = "replaced"
_REFUSED_ON = "refused_on"

# Measures the candidate against the champion, which is given as its name and its file.
Judge = Callable[[tuple[str, Path] | None], GateVerdict]


@dataclass(frozen=True)
class EncoderVersion:
    number: int
    digest: str
    champion: bool
    reason: str  # why it was or was not made champion, and what happened to it since
    aliases: list[str]


@dataclass(frozen=True)
class VersionDetails:
    """Where a version came from, and what the gate measured: scores by encoder, then by program."""

    run_id: str | None
    run_name: str | None
    commit: str | None
    overrides: str | None
    datasets: dict[str, list[str]]
    scores: dict[str, dict[str, dict[str, float]]]


class Registry:
    """The versions of `gcl-encoder`. An empty store gets the released encoder as its champion."""

    def __init__(self, store: TrackingStore) -> None:
        self._store = store
        self._client = store.client
        if not self._has_started():
            with store.exclusive():
                if not self._has_started():
                    self._start_with_release()

    def versions(self) -> list[EncoderVersion]:
        aliases = self._aliases()
        return [_describe(entry, aliases) for entry in self._entries()]

    def version(self, reference: str | int) -> EncoderVersion:
        """The version that a number, an alias, `latest` or a `models:/` URI names."""
        text = str(reference).strip()
        if not text.startswith("models:"):
            separator = "/" if text.isdigit() or text == "latest" else "@"
            text = f"models:/{MODEL}{separator}{text.removeprefix('@')}"
        if (entry := self._entry(text)).name != MODEL:
            raise InputError(f"is not a version of {MODEL}.", text)
        return _describe(entry, self._aliases())

    def details(self, number: int) -> VersionDetails:
        entry = self._client.get_model_version(MODEL, str(number))
        if not entry.run_id:
            return VersionDetails(None, None, None, None, {}, {})
        run = self._client.get_run(entry.run_id)
        datasets: dict[str, list[str]] = {}
        for used in sorted(run.inputs.dataset_inputs, key=lambda used: used.dataset.name):
            datasets.setdefault(used.tags[0].value if used.tags else "other", []).append(used.dataset.name)
        commit, overrides = (run.data.tags.get(tag) for tag in (COMMIT_TAG, OVERRIDES_TAG))
        return VersionDetails(
            entry.run_id, run.info.run_name, commit, overrides, datasets, self._scores(entry)
        )

    def resolve(self, uri: str) -> Path:
        """A local copy of the ONNX file that a `models:/` URI names."""
        return self._download(self._entry(uri))

    def register(self, encoder: Path, run: TrackedRun, judge: Judge, grounds: str) -> EncoderVersion:
        """Add a version, and make it the champion or the challenger, as `judge` decides.

        `grounds` is a digest of the validation data and settings. Known bytes get no new version, and are
        judged again only if they were refused on other grounds. So registering never undoes a rollback.
        """
        with self._store.exclusive():
            number = self._add(encoder, run).version
        while _awaits_verdict(self._client.get_model_version(MODEL, number), grounds):
            # Measuring takes long, so it holds no lock. It is repeated if the champion changes meanwhile.
            champion = self._champion()
            # A job that was interrupted may have made this very version the champion.
            rival = champion if champion and champion.version != number else None
            verdict = judge(rival and (f"version {rival.version}", self._download(rival)))
            with self._store.exclusive():
                entry = self._client.get_model_version(MODEL, number)
                unchanged = self._aliases().get(CHAMPION) == (champion and int(champion.version))
                if unchanged and _awaits_verdict(entry, grounds):
                    self._apply(verdict, entry, grounds)
        return self.version(number)

    def promote(self, reference: str | int, reason: str | None = None) -> EncoderVersion:
        """Make a version the champion, whatever the gate said."""
        with self._store.exclusive():
            version, champion = self.version(reference), self._champion()
            if not version.champion:
                entry = self._client.get_model_version(MODEL, str(version.number))
                self._require_usable(entry)
                self._make_champion(entry, replacing=champion)
                self._explain(entry, f"Promoted by hand: {reason}" if reason else "Promoted by hand.")
            return self.version(version.number)

    def roll_back(self, to: int | None = None) -> EncoderVersion:
        """Give the alias back to the champion before this one, or to version `to`."""
        with self._store.exclusive():
            champion = self._champion()
            if champion is None:
                raise InputError(f"{MODEL} has no champion to roll back.")
            target = champion.tags.get(_REPLACED) if to is None else to
            if target is None:
                raise InputError(
                    f"version {champion.version} is the first champion: there is none to go back to."
                )
            entry = self._entry(f"models:/{MODEL}/{target}")
            if entry.version != champion.version:
                self._require_usable(entry)
                self._make_champion(entry)
                self._explain(champion, f"Rolled back to version {entry.version}.")
                self._explain(entry, f"Restored in place of version {champion.version}.")
            return self.version(entry.version)

    def _has_started(self) -> bool:
        """Whether the store has its first champion. The description of that version is written last."""
        entries = self._entries()
        return bool(entries) and not (len(entries) == 1 and _is_unexplained_release(entries[0]))

    def _start_with_release(self) -> None:
        released = load_encoder()
        tags = source_tags("make release-encoder", released.path.resolve())
        with self._store.run("released encoder", released.digest, tags) as run:
            workloads = released.metadata.provenance.get("workloads", {})
            run.log_datasets(
                RunDataset(name, str(digest), name, "train") for name, digest in workloads.items()
            )
            run.log_parameters({k: v for k, v in released.metadata.provenance.items() if k != "workloads"})
            entry = self._add(released.path, run, released="yes")
        self._make_champion(entry)
        self._explain(entry, "The released encoder, with which an empty store starts.")
        notice(
            f"note: the registry was empty, so the released encoder is its champion, version {entry.version}."
        )

    def _add(self, encoder: Path, run: TrackedRun, **tags: str) -> Any:
        """The version with these bytes, which is created if there is none."""
        digest = file_digest(encoder)
        for entry in self._entries():
            if entry.tags.get("digest") == digest:
                return entry
        with tempfile.TemporaryDirectory() as directory:
            save_model(encoder, folder := Path(directory) / "model")
            run.attach(folder, f"encoder/{digest}")
        if not self._exists():
            self._client.create_registered_model(MODEL, description=_DESCRIPTION)
        source = f"{self._client.get_run(run.id).info.artifact_uri}/encoder/{digest}"
        return self._client.create_model_version(MODEL, source, run.id, {"digest": digest, **tags})

    def _apply(self, verdict: GateVerdict, entry: Any, grounds: str) -> None:
        scores = {
            name: {program: asdict(score) for program, score in programs.items()}
            for name, programs in verdict.scores.items()
        }
        self._client.log_dict(
            entry.run_id, {"format_version": SCORES_VERSION, "scores": scores}, _scores_file(entry)
        )
        for name, value in asdict(overall(verdict.scores[CANDIDATE])).items():
            self._client.set_model_version_tag(MODEL, entry.version, name, f"{value:.3g}")
        if verdict.promoted:
            self._make_champion(entry, replacing=self._champion())
        else:
            self._client.set_registered_model_alias(MODEL, CHALLENGER, entry.version)
            self._client.set_model_version_tag(MODEL, entry.version, _REFUSED_ON, grounds)
        self._client.update_model_version(MODEL, entry.version, verdict.reason[:_MAX_DESCRIPTION_LENGTH])

    def _require_usable(self, entry: Any) -> None:
        """Refuse a version whose stored file is lost, has changed, or is of a format that is too new."""
        load_encoder(self._download(entry))

    def _make_champion(self, entry: Any, replacing: Any = None) -> None:
        """Move the alias. `replacing` is recorded as the version that a rollback returns to."""
        if replacing is not None and replacing.version != entry.version:
            self._client.set_model_version_tag(MODEL, entry.version, _REPLACED, replacing.version)
        self._client.set_registered_model_alias(MODEL, CHAMPION, entry.version)
        if _REFUSED_ON in entry.tags:
            self._client.delete_model_version_tag(MODEL, entry.version, _REFUSED_ON)
        if self._aliases().get(CHALLENGER) == int(entry.version):
            self._client.delete_registered_model_alias(MODEL, CHALLENGER)

    def _explain(self, entry: Any, sentence: str) -> None:
        text = f"{entry.description or ''} {sentence}".strip()
        self._client.update_model_version(MODEL, entry.version, text[-_MAX_DESCRIPTION_LENGTH:])

    def _download(self, entry: Any) -> Path:
        from mlflow.artifacts import download_artifacts

        uri = f"models:/{entry.name}/{entry.version}"
        source = self._client.get_model_version_download_uri(entry.name, entry.version)
        with tempfile.TemporaryDirectory() as directory:
            copy = Path(
                download_artifacts(f"{source}/{MODEL_FILE}", dst_path=directory, tracking_uri=self._store.uri)
            )
            digest = file_digest(copy)
            if digest != entry.tags.get("digest", digest):
                raise InputError("the stored encoder is not the one that was registered.", uri)
            return cached_file("encoders", f"{digest}.onnx", copy.read_bytes())

    def _scores(self, entry: Any) -> dict[str, dict[str, dict[str, float]]]:
        name = _scores_file(entry)
        if name not in [found.path for found in self._client.list_artifacts(entry.run_id, "gate")]:
            return {}
        with tempfile.TemporaryDirectory() as directory:
            document = json.loads(
                Path(self._client.download_artifacts(entry.run_id, name, directory)).read_text()
            )
        require_version(document.get("format_version"), SCORES_VERSION, "a record of the gate's scores", name)
        return dict(document["scores"])

    def _entry(self, uri: str) -> Any:
        name, alias, version = _parse(uri)
        if alias:
            return self._client.get_model_version_by_alias(name, alias)
        if version != "latest":
            return self._client.get_model_version(name, version)
        if not (entries := self._entries(name)):
            raise InputError("names a model that has no versions.", uri)
        return entries[-1]

    def _entries(self, name: str = MODEL) -> list[Any]:
        entries = self._client.search_model_versions(f"name = {name!r}")
        return sorted(entries, key=lambda entry: int(entry.version))

    def _exists(self) -> bool:
        return bool(self._client.search_registered_models(f"name = '{MODEL}'"))

    def _aliases(self) -> dict[str, int]:
        return {
            alias: int(number) for alias, number in self._client.get_registered_model(MODEL).aliases.items()
        }

    def _champion(self) -> Any:
        """MLflow's record of the champion, or None if there is none."""
        number = self._aliases().get(CHAMPION)
        return number and self._client.get_model_version(MODEL, str(number))


def _is_unexplained_release(entry: Any) -> bool:
    return "released" in entry.tags and not entry.description


def _awaits_verdict(entry: Any, grounds: str) -> bool:
    """Whether the gate never judged this version, or refused it on other grounds than these."""
    return not entry.description or entry.tags.get(_REFUSED_ON, grounds) != grounds


def _scores_file(entry: Any) -> str:
    return f"gate/version-{entry.version}.json"


def _describe(entry: Any, aliases: dict[str, int]) -> EncoderVersion:
    number = int(entry.version)
    own = sorted(alias for alias, holder in aliases.items() if holder == number)
    return EncoderVersion(number, entry.tags.get("digest", ""), CHAMPION in own, entry.description or "", own)


def _parse(uri: str) -> tuple[str, str | None, str | None]:
    if not (match := _MODEL_URI.fullmatch(uri)):
        raise InputError(
            "is not a registered model's URI.", uri, hint=f"Write {CHAMPION_URI} or models:/{MODEL}/1."
        )
    return match["name"], match["alias"], match["version"]


def resolve_encoder(reference: str, create: bool = False) -> Path:
    """The ONNX file for a `models:/` URI, for `released`, or for a plain path.

    With `create`, a store that does not exist yet is started, so that the champion is the released encoder.
    """
    if reference == RELEASED:
        return released_encoder_path()
    if not reference.startswith("models:"):
        return Path(reference)
    _parse(reference)
    with open_tracking_store(create) as store:
        return Registry(store).resolve(reference)
