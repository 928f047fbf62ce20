# Shared by the scripts: where things are, and how tools are installed.
# shellcheck shell=bash disable=SC2034

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools_dir=$(realpath -m "${LOCKSTEP_TOOLS_DIR:-$root/.tools}")
preset=${LOCKSTEP_PRESET:-release}
default_build_dir=$root/build$([[ $preset == release ]] || echo "-$preset")
build_dir=$(realpath -ms "${LOCKSTEP_BUILD_DIR:-$default_build_dir}")
mirror_dir=$(realpath -m "${LOCKSTEP_MIRROR_DIR:-$root/.mirror}")
conda_client=$(command -v micromamba || command -v mamba || command -v conda || true)
# Where the compiler, libraries and test tools come from: `conda` or `apt`.
toolchain=${LOCKSTEP_TOOLCHAIN:-$([[ $conda_client ]] && echo conda || echo apt)}

# fail MESSAGE [HINT...]
fail() {
    echo "error: $1" >&2
    shift
    (($# == 0)) || printf '  hint: %s\n' "$@" >&2
    exit 2
}

fail_without_conda() {
    fail "$1" \
        "get micromamba, one file that needs no root: https://github.com/mamba-org/micromamba-releases/releases" \
        "save the one for this machine as ~/.local/bin/micromamba, \`chmod +x\` it, put it on PATH and run this again" \
        "on a cluster, \`module avail conda\` or \`module avail miniforge\` may show one to load"
}

# conda_environment NAME [SPEC...]: makes $tools_dir/NAME hold third_party/conda-NAME.txt and SPECs.
conda_environment() {
    local name=$1 prefix=$tools_dir/$1 specs
    shift
    mapfile -t specs < <(grep -v '^#' "$root/third_party/conda-$name.txt")
    specs+=("$@")
    [[ $(cat "$prefix/.specs" 2>/dev/null) != "${specs[*]}" ]] || return 0
    [[ $conda_client ]] ||
        fail_without_conda "the $name tools come from conda-forge, and PATH has no micromamba, mamba or conda"
    echo "Installing the $name tools from conda-forge into $prefix" >&2
    local verb=create
    [[ ! -d $prefix/conda-meta ]] || verb=install
    "$conda_client" "$verb" --yes --quiet --prefix "$prefix" --override-channels \
        --channel conda-forge "${specs[@]}" >&2 || return
    echo "${specs[*]}" >"$prefix/.specs"
}

# apt_packages NAME: installs those of third_party/apt-NAME.txt that are missing.
apt_packages() {
    local line packages=()
    while read -r line; do
        [[ $line == '#'* ]] || packages+=("$line")
    done <"$root/third_party/apt-$1.txt"
    apt_install "$1" "${packages[@]}"
}

# apt_install NAME PACKAGE...: installs those of the NAME tools that are missing.
apt_install() {
    local package missing=() as_root=()
    command -v apt-get >/dev/null ||
        fail_without_conda "the $1 tools need micromamba, mamba, conda or apt-get, and PATH has none"
    for package in "${@:2}"; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        sudo --non-interactive true 2>/dev/null || fail_without_conda \
            "without micromamba, mamba or conda, root must run \`apt-get install ${missing[*]}\`"
        as_root=(sudo)
    fi
    echo "Installing with apt-get: ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
}

# Sets test_python to a Python that has pytest, and test_path to a PATH with the other test tools.
use_test_tools() {
    if [[ $toolchain == conda ]]; then
        conda_environment test
        test_python=$tools_dir/test/bin/python
        test_path=$tools_dir/test/bin:$PATH
    else
        apt_packages test
        test_python=/usr/bin/python3
        test_path=$PATH:/usr/sbin
    fi
}

# link_programs FILE...: puts them on LOCKSTEP_TEST_PATH, unless it has one of the same name.
link_programs() {
    local file
    local -A new=()
    for file; do
        [[ ! -f $file || ! -x $file || -e $linked_programs/${file##*/} ]] ||
            new[${file##*/}]=${new[${file##*/}]:-$file}
    done
    ((${#new[@]} == 0)) || ln -s -- "${new[@]}" "$linked_programs"
}

# link_apt_programs NAME: the same for the installed packages of third_party/apt-NAME.txt.
link_apt_programs() {
    local files
    mapfile -t files < <(grep -v '^#' "$root/third_party/apt-$1.txt" |
        xargs dpkg-query --listfiles 2>/dev/null | grep -E '^(/usr)?/s?bin/[^/]+$')
    link_programs ${files[@]+"${files[@]}"}
}

# Installs the programs that tests start, and exports LOCKSTEP_TEST_PATH: a PATH that holds only
# those and third_party/base-system.txt. It lasts until the script exits.
use_declared_programs() {
    local name files=()
    linked_programs=$(mktemp -d -t lockstep-programs.XXXXXX)
    trap 'rm -rf "$linked_programs"' EXIT
    # Some tests run as another user.
    chmod 755 "$linked_programs"
    while read -r name; do
        files+=({/usr,}/{bin,sbin}/"$name")
    done < <(grep -v '^#' "$root/third_party/base-system.txt" | tr ' ' '\n')
    link_programs "${files[@]}"
    export LOCKSTEP_TEST_PATH=$linked_programs
    if [[ $toolchain == conda ]]; then
        conda_environment programs
        LOCKSTEP_TEST_PATH=$tools_dir/test/bin:$tools_dir/programs/bin:$LOCKSTEP_TEST_PATH
    else
        link_apt_programs test
        link_programs "$(realpath "$test_python")" /usr/sbin/nginx
    fi
}

# The repository holds no registry's address: pip and the conda client each know their own.
default_pypi() {
    python3 -c 'from pip._internal.models.index import PyPI; print(PyPI.simple_url)' 2>/dev/null
}

default_pypi_files() {
    python3 -c 'from pip._internal.models.index import PyPI; print("https://" + PyPI.file_storage_domain)' 2>/dev/null
}

default_conda() {
    case $(basename "$conda_client") in
    micromamba | mamba) "$conda_client" config list channel_alias --all --no-rc --no-env ;;
    conda) "$conda_client" config --describe channel_alias ;;
    esac 2>/dev/null | sed -n 's/^[# ]*channel_alias: *\(http[^ ]*\).*/\1/p'
}

# configure CMAKE_ARG...: configures $build_dir, afresh if the arguments or this function changed.
configure() {
    local args extra_args stamp
    read -ra extra_args <<<"${LOCKSTEP_CMAKE_ARGS:-}"
    args=(--preset "$preset" "$@" ${extra_args[@]+"${extra_args[@]}"})
    stamp="$root ${args[*]} $(declare -f configure | cksum)"
    [[ $(cat "$build_dir/configured" 2>/dev/null) != "$stamp" ]] || return 0
    cmake --fresh -S "$root" -B "$build_dir" --log-level=WARNING \
        "-DLOCKSTEP_DEFAULT_PYPI=$(default_pypi || true)" \
        "-DLOCKSTEP_DEFAULT_PYPI_FILES=$(default_pypi_files || true)" \
        "-DLOCKSTEP_DEFAULT_CONDA=$(default_conda || true)" "${args[@]}" >&2
    echo "$stamp" >"$build_dir/configured"
}

# build TARGET...
build() {
    cmake --build "$build_dir" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@" >&2
}

# The folder of the CMake that configured $build_dir.
cmake_folder() {
    dirname "$(sed -n 's/^CMAKE_COMMAND:INTERNAL=//p' "$build_dir/CMakeCache.txt")"
}
