"""Describes the libraries' binary interface, and compares two descriptions, with libabigail."""

import re
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from places import run

LIBRARIES = ["gputopk", "gputopk-kernels"]
DESCRIPTIONS = [*LIBRARIES, "headers"]

# These are passed with their size, or made only by the library, so they may gain fields at their end.
GROWING_STRUCTS = {
    "gputopk_collection_settings",
    "gputopk_config",
    "gputopk_job",
    "gputopk_matches",
    "gputopk_options",
    "gputopk_result",
    "gputopk_sample_job",
    "gputopk_sample_options",
    "gputopk_search_options",
    "gputopk_vectors",
}


def describe(library, headers):
    """What a library with debug information exports. Types that `headers` leave opaque are left opaque."""
    folders = [word for folder in headers for word in ("--headers-dir", folder)]
    brief = ["--no-corpus-path", "--no-comp-dir-path", "--no-show-locs", "--short-locs", "--no-elf-needed"]
    public = ["--exported-interfaces-only", "--drop-private-types", "--drop-undefined-syms"]
    text = run("abidw", "--no-architecture", "--type-id-style", "hash", *brief, *public, *folders, library)
    # Newer versions add a digest of each type, which without_additions() would leave stale.
    return re.sub(r" hash='[^']*'", "", text)


def describe_headers(headers, build):
    """The enumerations and inline functions, most of which no exported function mentions."""
    paths = sorted(path for folder in headers for path in folder.glob("*.h"))
    text = "".join(path.read_text() for path in paths)
    names = re.findall(r"^typedef enum (\w+)", text, re.MULTILINE)
    names += re.findall(r"^static inline [^(]*\b(\w+)\(", text, re.MULTILINE)
    lines = [f'#include "{path}"' for path in paths] + [f"__typeof__({name}) *uses_{name};" for name in names]
    (build / "headers.c").write_text("\n".join(lines))
    includes = [f"-I{folder.parent}" for folder in headers]
    run("cc", "-g", "-shared", "-fPIC", *includes, build / "headers.c", "-o", build / "headers.so")
    return describe(build / "headers.so", headers)


def describe_tree(source, build):
    """Builds a source tree's libraries, and returns each of DESCRIPTIONS by name."""
    settings = ["-DCMAKE_BUILD_TYPE=Debug", "-DGPUTOPK_CUDA=OFF", "-DGPUTOPK_TESTS=OFF"]
    run("cmake", "-S", source, "-B", build, *settings)
    run("cmake", "--build", build, "--target", *LIBRARIES)
    headers = [source / "client/include/gputopk", source / "kernels/include/gputopk"]
    libraries = {name: describe(build / f"lib/lib{name}.so", headers) for name in LIBRARIES}
    return libraries | {"headers": describe_headers(headers, build)}


def without_additions(old, new):
    """`new` less the enumerators and the last fields that it has gained.

    abidiff can be told to pass these, but then it also passes other changes to the same types.
    """
    old, new = ElementTree.fromstring(old), ElementTree.fromstring(new)
    enumerators = {enumerator.get("name") for enumerator in old.iter("enumerator")}
    for enumeration in new.iter("enum-decl"):
        for enumerator in enumeration.findall("enumerator"):
            if enumerator.get("name") not in enumerators:
                enumeration.remove(enumerator)

    sizes = {s.get("name"): int(s.get("size-in-bits")) for s in old.iterfind(".//class-decl[@size-in-bits]")}
    for struct in new.iterfind(".//class-decl[@size-in-bits]"):
        if struct.get("name") in GROWING_STRUCTS & sizes.keys():
            size = sizes[struct.get("name")]
            for field in struct.findall("data-member"):
                if int(field.get("layout-offset-in-bits")) >= size:
                    struct.remove(field)
                    struct.set("size-in-bits", str(size))
    return ElementTree.tostring(new, encoding="unicode").replace('"', "'")


def changes(old, new):
    """abidiff's report, or nothing if `new` only adds to `old`. A new name for a field counts as a change."""
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "old.abi"), Path(folder, "new.abi")
        before.write_text(old)
        after.write_text(without_additions(old, new))
        command = ["abidiff", "--no-default-suppression", "--no-added-syms", "--harmless", before, after]
        ended = subprocess.run(command, text=True, capture_output=True, timeout=600)
    return f"status {ended.returncode}\n{ended.stdout}{ended.stderr}" if ended.returncode else ""
