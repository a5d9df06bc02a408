"""Finds a CANN installation on disk, without loading any of it."""

from __future__ import annotations

import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cases.messages import msg
from conformance.backends.protocol import BackendError

_DEFAULT_PREFIXES = ("/usr/local/Ascend", "~/Ascend")
_HOMES_UNDER_A_PREFIX = ("", "cann", "latest", "ascend-toolkit/latest")
_DRIVER = Path("/usr/local/Ascend/driver")
_LINK_TIME_STUBS = {"devlib", "stub"}
_CUSTOM_LIBRARY = "op_api/lib/libcust_opapi.so"
_PARTS_WITHOUT_ENTRY_POINTS = ("op_impl", "op_proto", "op_graph", "framework", "custom_fusion_passes")
_OWN_LIBRARIES = ("libascendcl.so", "libacl_rt.so", "libnnopbase.so", "libopapi.so", "libopapi_math.so")
# Besides DISABLE_L2_CACHE, each of these can leave the executor cache empty or off.
CACHE_SWITCHES = ("ACLNN_CACHE_LIMIT", "NPU_COLLECT_PATH", "ASCEND_DUMP_SCENE")


def read_keys(path: Path) -> dict[str, str]:
    """The key=value lines of one of CANN's small files; nothing if it is absent."""
    lines = path.read_text(errors="replace").splitlines() if path.is_file() else []
    return {key.strip(): value.strip() for key, _, value in (line.partition("=") for line in lines)}


@dataclass(frozen=True)
class Installation:
    home: Path
    simulator: Path | None = None
    """The folder whose libraries replace the runtime's."""

    def simulators(self) -> dict[str, Path]:
        """By the name of a SoC or of an architecture."""
        return {folder.parent.name: folder for folder in sorted(self.home.glob("tools/simulator/*/lib"))}

    @property
    def lib64(self) -> Path:
        return self.home / "lib64"

    def _present(self, *names: str) -> list[Path]:
        """A link that leads nowhere counts, or another library would be tested in its place."""
        folders = list(filter(None, (self.simulator, self.lib64)))
        paths = ([folder / name for folder in folders if os.path.lexists(folder / name)] for name in names)
        return [found[0] for found in paths if found]

    @property
    def runtime_libraries(self) -> list[Path]:
        return self._present("libascendcl.so", "libacl_rt.so")

    @property
    def operator_libraries(self) -> list[Path]:
        """In search order. The vendor forbids loading libopapi.so beside the libraries that replace it."""
        if self._present("libopapi_math.so"):
            return sorted(
                self.lib64.glob("libopapi_*.so"), key=lambda path: (path.name != "libopapi_math.so", path)
            )
        return self._present(
            "libopapi.so", "libaclnn_ops_infer.so", "libaclnn_ops_train.so", "libaclnn_math.so"
        )

    def custom_libraries(self, environment: Mapping[str, str]) -> list[Path]:
        """In the order in which torch_npu searches them."""
        vendors = Path(environment.get("ASCEND_OPP_PATH") or self.home / "opp") / "vendors"
        named = [Path(each) for each in environment.get("ASCEND_CUSTOM_OPP_PATH", "").split(":") if each]
        try:
            for folder in named:
                _require_a_package(folder)
            # config.ini goes on naming a package whose folder was deleted, so that is no fault.
            names = read_keys(vendors / "config.ini").get("load_priority", "").split(",")
            listed = [vendors / name.strip() for name in names if name.strip()]
            return [folder.absolute() / _CUSTOM_LIBRARY for folder in named + listed if _has_op_api(folder)]
        except OSError as error:
            raise BackendError(f"cannot read the custom operator packages: {error}") from None

    def _package_version(self, file: str) -> str | None:
        folders = (self.home / f"{platform.machine()}-linux", *sorted(self.home.glob("*-linux")))
        return next(filter(None, (read_keys(folder / file).get("version") for folder in folders)), None)

    @property
    def version(self) -> str | None:
        """The release. Component files come last: they can lag it, or hold an internal number."""
        return (
            self._package_version("ascend_toolkit_install.info")
            or read_keys(self.home / "share/info/runtime/version.info").get("Version")
            or read_keys(self.home / "runtime/version.info").get("version_dir")
        )

    @property
    def operator_package_version(self) -> str | None:
        return self._package_version("ascend_ops_install.info") or read_keys(
            self.home / "opp_kernel/version.info"
        ).get("Version")

    def environment(self, inherited: dict[str, str], cache: bool) -> dict[str, str]:
        """What set_env.sh would set, less link-time stubs and the folders of any other CANN."""
        homes = [inherited.get(name) for name in ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME")]
        homes += [
            str(Path(folder).parent)
            for folder in inherited.get("LD_LIBRARY_PATH", "").split(":")
            if Path(folder).name == "lib64" and any(Path(folder, name).exists() for name in _OWN_LIBRARIES)
        ]
        ours_on_disk = _roots(self.home)
        others = {root for home in filter(None, homes) for root in _roots(Path(home))} - ours_on_disk

        def depth(folder: Path, roots: set[Path]) -> int:
            """Of the innermost root that holds it, since one home can lie inside another."""
            places = (folder.absolute(), folder.resolve())
            inside = (root for root in roots if any(place.is_relative_to(root) for place in places))
            return max((len(root.parts) for root in inside), default=0)

        def usable(variable: str) -> list[str]:
            folders = filter(None, inherited.get(variable, "").split(":"))
            return [each for each in folders if depth(Path(each), others) <= depth(Path(each), ours_on_disk)]

        # torch_npu opens a card through CANN's own Python packages.
        packages = [self.home / "python/site-packages", self.home / "opp/built-in/op_impl/ai_core/tbe"]
        ours = [self.lib64, self.lib64 / "plugin/opskernel", self.lib64 / "plugin/nnengine"]
        ours.append(self.home / f"opp/built-in/op_impl/ai_core/tbe/op_tiling/lib/linux/{platform.machine()}")
        drivers = [_DRIVER / "lib64", _DRIVER / "lib64/common", _DRIVER / "lib64/driver"]
        search = [
            *map(str, filter(None, (self.simulator, *ours))),
            *(folder for folder in usable("LD_LIBRARY_PATH") if not is_stub(Path(folder))),
            *map(str, drivers),
        ]
        environment = inherited | dict.fromkeys(
            ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "ASCEND_AICPU_PATH"), str(self.home)
        )
        environment |= {
            "LD_LIBRARY_PATH": ":".join(search),
            "PYTHONPATH": ":".join(dict.fromkeys([*usable("PYTHONPATH"), *map(str, packages)])),
            "ASCEND_CUSTOM_OPP_PATH": ":".join(usable("ASCEND_CUSTOM_OPP_PATH")),
            "ASCEND_LOG_DEVICE_FLUSH_TIMEOUT": "0",
            "DISABLE_L2_CACHE": "1",
        }
        if not homes[0] or not usable("ASCEND_OPP_PATH"):
            environment["ASCEND_OPP_PATH"] = str(self.home / "opp")
        if cache:
            for name in ("DISABLE_L2_CACHE", *CACHE_SWITCHES):
                environment.pop(name, None)
        if not environment["ASCEND_CUSTOM_OPP_PATH"]:
            del environment["ASCEND_CUSTOM_OPP_PATH"]
        return environment


def _has_op_api(package: Path) -> bool:
    """Whether it should have a library. A package of kernels alone has no file in op_api."""
    folder = package / "op_api"
    return folder.exists() and any(part.is_file() or os.listdir(part) for part in folder.iterdir())


def _require_a_package(folder: Path) -> None:
    if not folder.exists():
        raise BackendError(f"ASCEND_CUSTOM_OPP_PATH names {folder}, which does not exist")
    if not _has_op_api(folder) and not any((folder / part).is_dir() for part in _PARTS_WITHOUT_ENTRY_POINTS):
        raise BackendError(
            f"ASCEND_CUSTOM_OPP_PATH names {folder}, which has neither {_CUSTOM_LIBRARY} nor kernels; "
            "name the folder of one package, such as vendors/customize"
        )


def _roots(home: Path) -> set[Path]:
    """Where a home's files lie. Before 8.5, `latest` holds links into a release's folder beside it."""
    real = home.resolve()
    targets = (link.resolve() for link in real.glob("*") if link.is_symlink())
    beside = (target.relative_to(real.parent) for target in targets if target.is_relative_to(real.parent))
    return {home.absolute(), real, *(real.parent / path.parts[0] for path in beside if path.parts)}


def cache_switches() -> dict[str, str]:
    """Those that the user has set, for the run's record."""
    return {
        name: msg("{environ} (cleared for the cache checks)", environ=os.environ[name])
        for name in CACHE_SWITCHES
        if name in os.environ
    }


def is_stub(path: Path) -> bool:
    return not _LINK_TIME_STUBS.isdisjoint(path.resolve().parts[-4:])


def driver_version() -> str | None:
    return read_keys(_DRIVER / "version.info").get("Version")


def simulator_on_path() -> Path | None:
    """The vendor tells users to put a simulator's folder first in LD_LIBRARY_PATH."""
    for folder in map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))):
        if "simulator" in folder.parts[-4:-1] and folder.is_dir():
            return folder
        if any((folder / name).exists() for name in _OWN_LIBRARIES):
            break
    return None


def _with_simulator(installation: Installation, name: str | None) -> Installation:
    known = installation.simulators()
    if name and name not in known:
        raise BackendError(
            f"{installation.home / 'tools/simulator'} has no simulator {name!r}; "
            f"it has {', '.join(known) or 'none'}"
        )
    return Installation(installation.home, known[name] if name else simulator_on_path())


def find(home: str | None = None, simulator: str | None = None) -> Installation:
    """From `home`, else ASCEND_HOME_PATH, else the default locations."""
    named = home or os.environ.get("ASCEND_HOME_PATH")
    for prefix in [named] if named else _DEFAULT_PREFIXES:
        for folder in _HOMES_UNDER_A_PREFIX:
            installation = Installation((Path(prefix).expanduser() / folder).absolute())
            if installation.runtime_libraries:
                return _with_simulator(installation, simulator)
    where = (
        f"{named} has no lib64/libascendcl.so or lib64/libacl_rt.so"
        if named
        else "ASCEND_HOME_PATH is not set"
    )
    raise BackendError(
        f"CANN was not found: {where}. Source CANN's set_env.sh, or add :home=DIR to the backend's name"
    )
