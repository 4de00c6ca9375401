# shellcheck shell=bash
# What the project's scripts share: installing what is missing on Debian or Ubuntu, and configuring a build.
# Sourcing it sets `root` and `build`, and changes nothing else.
#
#   GPUTOPK_BUILD  the build tree (default: build)
#   GPUTOPK_VENV   the Python environment of the tests (default: .venv)

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034 # for the scripts that source this one
build=$(realpath -m "${GPUTOPK_BUILD:-$root/build}")

say() {
    printf '\n== %s\n' "$*" >&2
}

# Whether a package is installed, or one of several written as 'a|b'.
is_installed() {
    local names
    IFS='|' read -ra names <<<"$1"
    [[ $(dpkg-query --show --showformat='${db:Status-Status},' "${names[@]}" 2>/dev/null) =~ (^|,)installed, ]]
}

# Installs those of the packages that are missing. Fails, naming them, if it has no right to.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "This is not Debian or Ubuntu. Going on as if it had the equivalents of: $*"
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    if [ ${#missing[@]} -eq 0 ]; then
        return
    fi

    say "Installing ${missing[*]}"
    if [ "$(id -u)" -ne 0 ]; then
        as_root=(sudo)
        if ! command -v sudo >/dev/null || ! sudo true; then
            echo "That needs root. Ask for: apt-get update && apt-get satisfy ${missing[*]@Q}" >&2
            return 1
        fi
    fi
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    "${apt[@]}" update || echo "Going on with the package lists that there are" >&2
    "${apt[@]}" satisfy --no-install-recommends "${missing[@]}" >/dev/null
}

setup_build_packages() {
    install_packages gcc g++ libc6-dev cmake ninja-build 'pkgconf|pkg-config' libuv1-dev libsystemd-dev \
        'libmsgpack-c-dev|libmsgpack-dev' libsqlite3-dev libxxhash-dev help2man
}

# Makes the environment if need be, installs the requirement files into it, and puts it first on PATH.
setup_python() {
    local venv=${GPUTOPK_VENV:-$root/.venv} requirements stamp
    if [ ! -x "$venv/bin/pip" ]; then
        python3 -c 'import ensurepip' 2>/dev/null || install_packages python3 python3-venv
        python3 -m venv "$venv"
    fi
    for requirements in "$@"; do
        stamp=$venv/installed-$(sha256sum <"$requirements" | cut -c1-16)
        if [ ! -e "$stamp" ]; then
            say "Installing ${requirements#"$root"/} into $venv"
            "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$requirements"
            touch "$stamp"
        fi
    done
    # NVIDIA's packages keep their programs, cuobjdump among them, outside the environment's bin.
    local packages
    packages=$("$venv/bin/python3" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
    export PATH=$venv/bin:$PATH:$packages/nvidia/cu13/bin
}

setup_tests() {
    setup_build_packages
    install_packages libcriterion-dev python3-dev
    install_packages git file dpkg-dev abigail-tools man-db systemd openssl haproxy prometheus ruby \
        ruby-msgpack golang-go golang-github-ugorji-go-codec-dev default-jdk-headless libmsgpack-java ||
        echo "Going on without them: the tests that need them will be skipped" >&2
    setup_python "$root/tests/requirements.txt"
}

# configure FOLDER [CMAKE ARGUMENT...]
configure() {
    CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} cmake -S "$root" -B "$@"
}

# configure_tests FOLDER [CMAKE ARGUMENT...], after setup_tests
configure_tests() {
    configure "$@" -DGPUTOPK_TESTS=ON -DPython3_EXECUTABLE="$(command -v python3)"
}

# run_tests FOLDER [CTEST ARGUMENT...]. CTest counts a program that skipped some of its cases as passed, so
# those are listed before its summary.
run_tests() {
    local output=$1/ctest.txt status=0 skips
    ctest --test-dir "$@" --output-on-failure --no-tests=error | tee "$output" |
        sed --unbuffered '/^[0-9]*% tests passed/,$d' || status=$?
    if skips=$(grep --text -E '^\[SKIP\]|^SKIPPED' "$1/Testing/Temporary/LastTest.log"); then
        printf 'Skipped cases:\n%s\n\n' "$skips"
    fi
    sed -n '/^[0-9]*% tests passed/,$p' "$output"
    return $status
}
