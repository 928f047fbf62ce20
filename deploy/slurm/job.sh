# shellcheck shell=bash disable=SC2154
# The rest is the same in every job. `status`, in the job's folder, is what lockstep follows.

record() {
    echo "$*" >>"$folder/status"
}

# on_nodes 'FUNCTION [WORD...]' [SRUN_OPTION...]: calls a function of this script in a job step.
# With `--mem=0` it may use all of the job's memory, and keeps none from a step that overlaps it.
on_nodes() {
    local settings
    settings=$(declare -p folder scratch work lockstep)
    env -u SLURM_OVERLAP "${without[@]}" ${overlap:+SLURM_OVERLAP=1} \
        srun --export=ALL --mem=0 "${@:2}" /bin/bash -c "$settings; $(declare -f); $1"
}

once_on_each_node() {
    local without=(-u SLURM_NTASKS_PER_GPU -u SLURM_NTASKS_PER_TRES)
    on_nodes "$@" "--nodes=$node_count" "--ntasks=$node_count" --ntasks-per-node=1
}

# This step lasts as long as the job, so it holds no GPU: before 22.05, steps share only CPUs.
# srun would add the job's own request for GPUs from these variables. Call it in a subshell.
run_keepers() {
    local overlap=yes
    unset "${!SLURM_GPU@}" SLURM_{CPUS,MEM}_PER_GPU SLURM_TRES_{PER_TASK,BIND}
    once_on_each_node keep --gres=none --kill-on-bad-exit=0 --wait=0
}

# From 22.05 a step that overlaps takes nothing from the others, so they need not overlap too. They
# must not: up to 26.05.2, such a step may get fewer GPUs than the job has.
steps_must_overlap() {
    [[ $(srun --version 2>/dev/null </dev/null) =~ ^slurm[^\ ]*\ ([0-9]+)\. ]] && ((BASH_REMATCH[1] < 22))
}

# Removes what this user's ended jobs left on this node, but never their results.
sweep() {
    local mark
    for mark in "$scratch"/lockstep-job-*/"held-by-$node"; do
        if [[ -O ${mark%/*} ]] && flock --nonblock "$mark" true 2>/dev/null; then
            clear_work "${mark%/*}"
            ! holds_results "${mark%/*}/$node" ||
                echo "note: an earlier job's results are still on $node in ${mark%/*}/$node/results" >&2
        fi
    done
}

# holds_results NODE_FOLDER
holds_results() {
    [[ -d $1/results && $(ls -A -- "$1/results" 2>&1) ]]
}

# clear_node NODE_FOLDER: removes it, but for results that have not reached the job's folder.
clear_node() {
    local entry
    holds_results "$1" || { discard "$1"; return; }
    for entry in "$1"/*; do
        [[ $entry == "$1/results" ]] || discard "$entry"
    done
}

# clear_work WORK: the same for all that a job has on this storage.
clear_work() {
    local entry spared=''
    for entry in "$1"/* "$1"/.[!.]*; do
        [[ ${entry##*/} == held-by-* ]] || clear_node "$entry"
        [[ ! -d $entry/results ]] || spared=yes
    done
    [[ $spared ]] || discard "$1"
}

discard() {
    rm -rf -- "$@" 2>/dev/null || { chmod -R u+w -- "$@" && rm -rf -- "$@"; }
}

# Owns this node's storage from the job's start until its input ends or Slurm says stop. It runs
# all along because Slurm starts no new step in a job that is cancelled or out of time.
keep() {
    local node=$SLURMD_NODENAME
    PATH=/usr/bin:/bin:$PATH
    trap '' PIPE INT USR1 USR2
    trap leave TERM
    sweep
    if ! { [[ -O $work && ! -L $work ]] || mkdir -m 700 -- "$work" || [[ -O $work ]]; } ||
        ! mkdir -p -- "$work/$node"/{results,running,scratch}; then
        echo "failed $node prepare 1"
        exit
    fi
    exec 9>"$work/$node/lock"
    flock 9 2>/dev/null && mv -- "$work/$node/lock" "$work/held-by-$node"
    echo "ready $node"
    read -r
    leave
}

leave() {
    local task own=$work/$node
    trap '' TERM
    # A program that was told to stop gets half of Slurm's usual 30 seconds to save its work.
    SECONDS=0
    for task in "$own"/running/*; do
        while [[ -d /proc/${task##*/} ]] && ((SECONDS < 14)); do sleep 0.2; done
    done
    # The time of `running` is what a file must not change after. One that still runs gets a second
    # in which to show what it is writing.
    touch -c -- "$own/running"
    ((SECONDS < 14)) || sleep 1
    cat -- "$own/failed" 2>/dev/null
    if holds_results "$own"; then
        if bring_home "$own/results" "$folder/$node"; then
            mv -T -- "$own/results" "$own/returned"
        else
            echo "failed $node return 1"
            echo "error: not all results came back; they are still on $node in $own/results" >&2
        fi
    fi
    clear_node "$own"
    # Where `scratch` is shared after all, the last node to leave removes the rest.
    compgen -G "$work/*/running" >/dev/null || clear_work "$work"
    echo "left $node"
    exit 0
}

# bring_home RESULTS HOME: fails unless all of RESULTS is on HOME's disk. The copy is made in
# HOME.partial, so that HOME holds only whole files even if Slurm kills this step.
bring_home() {
    local draft=$2.partial file status=0
    if ! { cp -RT --preserve=timestamps -- "$1" "$draft" && flush "$draft"; }; then
        status=1
        discard "$draft"
        copy_what_fits "$1" "$draft"
    fi
    while IFS= read -rd '' file; do
        status=1
        [[ ! -f $draft/$file ]] || mv -T -- "$draft/$file" "$draft/$file.partial"
    done < <(find "$1" -cnewer "$own/running" -printf '%P\0')
    mv -T -- "$draft" "$2" && return "$status"
}

# copy_what_fits FROM TO: copies the smallest files first, and keeps none that was cut.
copy_what_fits() {
    local file
    while IFS= read -rd '' file; do
        file=$2/${file#* }
        { mkdir -p -- "${file%/*}" && cp --preserve=timestamps -- "$1${file#"$2"}" "$file" &&
            flush "$file"; } 2>/dev/null || rm -f -- "$file"
    done < <(find "$1" -type f -printf '%s %P\0' | sort -zn)
}

# A network file system may report a full quota only now.
flush() {
    find "$1" -type f -exec sync -- {} +
}

# task STEP: runs one copy of a step, and notes its failure unless it was told to stop.
task() {
    local own=$work/$SLURMD_NODENAME stopped='' status
    trap stopped=yes TERM
    trap : USR1 USR2
    : >"$own/running/$$" || exit
    [[ $1 == install ]] || [[ ! -f $work/pack ]] || command -p rm -f -- "$work/pack"
    export LOCKSTEP_RESULTS=$own/results LOCKSTEP_SCRATCH=$own/scratch
    # An `srun` of the command's own would otherwise wait for the step that it runs in.
    export SLURM_OVERLAP=1
    if [[ -f $work/image ]]; then
        local binds=${APPTAINER_BIND:-$SINGULARITY_BIND}
        export APPTAINER_BIND=${binds:+$binds,}$own
        export SINGULARITY_BIND=$APPTAINER_BIND
    fi
    if ((SLURM_NTASKS > 1)); then
        export RANK=$SLURM_PROCID LOCAL_RANK=$SLURM_LOCALID WORLD_SIZE=$SLURM_NTASKS
    fi
    "step_$1"
    status=$?
    ((status == 0)) || [[ $stopped ]] || echo "failed $SLURMD_NODENAME $1 $status" >>"$own/failed"
    exit "$status"
}

unpack_lockstep() {
    local own=$work/$SLURMD_NODENAME PATH=/usr/bin:/bin:$PATH
    tar -xf "$work/pack" -C "$own" lockstep || return
    mv -T -- "$own/lockstep" "$work/lockstep" 2>/dev/null || [[ -x $lockstep ]]
}

prepare() {
    local nodes
    trap finish EXIT
    trap 'record stopped; exit 143' TERM
    trap : USR1 USR2
    mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
    node_count=$SLURM_JOB_NUM_NODES
    record nodes "${nodes[@]}" || exit
    record storage "${work//$'\n'/?}"
    record allocation ${SLURM_JOB_ACCOUNT:+"--account=$SLURM_JOB_ACCOUNT"} \
        ${SLURM_JOB_PARTITION:+"--partition=$SLURM_JOB_PARTITION"}
    record step prepare
    export MASTER_ADDR=${nodes[0]} MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))
    unset LOCKSTEP_HOST overlap
    ! steps_must_overlap || overlap=yes
    cd -- "$directory" || exit
    coproc {
        trap : TERM USR1 USR2
        run_keepers >>"$folder/status"
    }
    keepers=$! keepers_input=${COPROC[1]}
    until (($(grep -cE '^(ready|failed) ' "$folder/status") >= node_count)); do
        kill -0 "$keepers" 2>/dev/null || exit 1
        sleep 0.2
    done
    ! grep -q '^failed ' "$folder/status" || exit 1
}

# send FILE NAME
send() {
    record step send
    sbcast --force -- "$1" "$work/$2" || exit
    [[ $1 != "$held" ]] || rm -f -- "$1"
}

# step NAME [SRUN_OPTION...]: runs step_NAME once on each node.
step() {
    record step "$1"
    once_on_each_node "task $1" "${@:2}" </dev/null
}

# The same in as many tasks as the job asked for, which is one for each node unless it says more.
step_in_tasks() {
    record step "$1"
    on_nodes "task $1" ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} "${@:2}" \
        </dev/null
}

finish() {
    local status=$?
    trap 'record stopped' TERM
    [[ -z $held ]] || rm -f -- "$held"
    if [[ ${keepers:-} ]]; then
        exec {keepers_input}>&-
        while kill -0 "$keepers" 2>/dev/null; do wait "$keepers"; done
    fi
    record exit "$status"
    # Slurm must see a failure too, or a job that depends on this one would start.
    if ((status == 0)); then
        (($(grep -c '^left ' "$folder/status") == node_count)) || exit 1
        ! grep -q '^failed [^ ]* return ' "$folder/status" || exit 1
    fi
}
