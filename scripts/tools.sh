# Shared by the scripts: where things are, and how tools are installed.
# shellcheck shell=bash disable=SC2034

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools_dir=${LOCKSTEP_TOOLS_DIR:-$root/.tools}
build_dir=${LOCKSTEP_BUILD_DIR:-$root/build}
conda_client=$(command -v micromamba || command -v mamba || command -v conda || true)

# conda_environment NAME [SPEC...]: makes $tools_dir/NAME hold third_party/conda-NAME.txt and SPECs.
conda_environment() {
    local name=$1 prefix=$tools_dir/$1 specs
    shift
    mapfile -t specs < <(grep -v '^#' "$root/third_party/conda-$name.txt")
    specs+=("$@")
    [[ $(cat "$prefix/.specs" 2>/dev/null) != "${specs[*]}" ]] || return 0
    echo "Installing the $name tools from conda-forge into $prefix" >&2
    local verb=create
    [[ ! -d $prefix/conda-meta ]] || verb=install
    "$conda_client" "$verb" --yes --quiet --prefix "$prefix" --override-channels \
        --channel conda-forge "${specs[@]}" >&2
    echo "${specs[*]}" >"$prefix/.specs"
}
