#include "platforms/probe/launchers.hpp"

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/io/sha256.hpp"
#include "base/lists.hpp"
#include "base/program.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <cstring>
#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

namespace lockstep {
namespace {

using HostNames = std::vector<std::string>;

std::optional<std::uint64_t> first_number(const Variables& variables,
                                          std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
        if (const auto number = parse_unsigned(variable(variables, name))) {
            return number;
        }
    }
    return std::nullopt;
}

std::string text_if_readable(const fs::path& file) try {
    return file.empty() ? "" : read_file(file);
} catch (const Error&) {
    return "";
}

/// Adds the names of one pattern, such as `rack[1-2]n[01-03,7]`, each after `start`.
void expand_hosts(const std::string& start, std::string_view pattern, HostNames& names) {
    constexpr std::size_t most_hosts = 100'000;
    const std::string stem = start + std::string(take_field(pattern, '['));
    if (pattern.empty()) {
        names.push_back(stem);
        return;
    }
    for (std::string_view range : split(take_field(pattern, ']'), ',')) {
        const std::string_view low = take_field(range, '-');
        const std::uint64_t first = parse_unsigned(low).value_or(0);
        const std::uint64_t last = parse_unsigned(range).value_or(first);
        for (std::uint64_t n = first; n <= last && names.size() < most_hosts; ++n) {
            expand_hosts(fmt::format("{}{:0{}}", stem, n, low.size()), pattern, names);
        }
    }
}

/// Slurm's list of hosts, in which commas outside brackets part the patterns.
HostNames slurm_hosts(std::string_view list) {
    HostNames names;
    while (!list.empty()) {
        std::size_t end = 0;
        for (bool inside = false; end < list.size() && (inside || list[end] != ','); ++end) {
            inside = list[end] == '[' || (inside && list[end] != ']');
        }
        expand_hosts("", list.substr(0, end), names);
        list.remove_prefix(std::min(end + 1, list.size()));
    }
    return names;
}

/// The count at one place of a list such as `2(x3),1`.
std::optional<std::uint64_t> tasks_on_node(std::string_view list, std::uint64_t node) {
    for (std::string_view run : split(list, ',')) {
        const auto count = parse_unsigned(take_field(run, '('));
        take_field(run, 'x');
        const std::uint64_t nodes = parse_unsigned(take_field(run, ')')).value_or(1);
        if (node < nodes) {
            return count;
        }
        node -= nodes;
    }
    return std::nullopt;
}

/// A job or step inherits the variables of the step that it was started from, so the task's own
/// process is asked whether they speak of it.
bool is_batch_or_terminal(const Variables& variables) {
    const fs::path task =
        fmt::format("/proc/{}", first_number(variables, {"SLURM_TASK_PID"}).value_or(0));
    if (text_if_readable(task / "cmdline").find("/slurm_script") != std::string::npos) {
        return true;
    }
    // Under `--pty`, one task writes to a terminal and the others to /dev/null.
    std::error_code unknown;
    return variables.contains("SLURM_PTY_PORT") &&
           (fs::read_symlink(task / "fd/1", unknown).string().starts_with("/dev/") || unknown);
}

std::uint64_t parent_process(std::uint64_t process) {
    // `PID (NAME) STATE PARENT ...`, where the name may hold anything.
    const std::string status = text_if_readable(fmt::format("/proc/{}/stat", process));
    const auto words = split_words(std::string_view(status).substr(status.rfind(')') + 1));
    return words.size() > 1 ? parse_unsigned(words[1]).value_or(0) : 0;
}

/// `sbatch` and `srun` hand on the variables of a rank that calls them. Then `name` was there when
/// Slurm started this task, and no `mpiexec` or daemon of one lies between that and this process.
bool is_left_by_outer_mpiexec(std::string_view name, const Variables& variables) {
    const auto task = first_number(variables, {"SLURM_TASK_PID"});
    const auto read = [](std::uint64_t process, const char* file) {
        return text_if_readable(fmt::format("/proc/{}/{}", process, file));
    };
    const std::string entry = '\0' + std::string(name) + '=';
    auto process = static_cast<std::uint64_t>(::getpid());
    while (task && ('\0' + read(process, "environ")).find(entry) != std::string::npos) {
        const std::uint64_t parent = parent_process(process);
        if (any_glob_matches("mpiexec* mpirun* orted orterun prte* *pmi_proxy",
                             trim(read(parent, "comm")))) {
            return false;
        }
        if (process == *task) {
            return true;
        }
        process = parent;
    }
    return false;
}

/// A heterogeneous step lists its nodes by name, and not by rank. Only rank 0 can see that it is
/// somewhere else after all, and then gives no host.
std::string first_host_of_step(const HostNames& hosts, std::uint64_t rank,
                               const Variables& variables) {
    const HostNames leading = slurm_hosts(variable(variables, "SLURM_JOB_NODELIST_HET_GROUP_0"));
    const HostNames& order = !leading.empty() && contains(hosts, leading.front()) ? leading : hosts;
    const std::string own = variable(variables, "SLURMD_NODENAME");
    return order.empty() || (rank == 0 && contains(hosts, own) && own != order.front())
               ? ""
               : order.front();
}

std::optional<LaunchedTask> slurm_task(const Variables& variables) {
    // Higher numbers stand for the batch script, the shell of `salloc` and the like.
    constexpr std::uint64_t last_step = 0xfffffff0;
    // A prime, so that neighbouring jobs' steps get other numbers than each other.
    constexpr std::uint64_t job_stride = 101;
    const auto step = first_number(variables, {"SLURM_STEP_ID", "SLURM_STEPID"});
    const auto rank = first_number(variables, {"SLURM_PROCID"});
    if (!step || *step > last_step || !rank || is_batch_or_terminal(variables)) {
        return std::nullopt;
    }
    const auto of_step = [&](const char* name, const char* fallback) {
        return variable(variables, variables.contains(name) ? name : fallback);
    };
    const HostNames hosts = slurm_hosts(of_step("SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST"));
    const auto own = std::ranges::find(hosts, variable(variables, "SLURMD_NODENAME"));
    const std::uint64_t node = own != hosts.end()
                                   ? static_cast<std::uint64_t>(own - hosts.begin())
                                   : first_number(variables, {"SLURM_NODEID"}).value_or(0);
    return LaunchedTask{
        .rank = *rank,
        .count = first_number(variables, {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}),
        .local_rank = first_number(variables, {"SLURM_LOCALID"}),
        .local_count =
            tasks_on_node(of_step("SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"), node),
        .first_host = first_host_of_step(hosts, *rank, variables),
        .launch = first_number(variables, {"SLURM_JOB_ID"}).value_or(0) * job_stride + *step};
}

/// `mpiexec` puts rank 0 on the job's first node unless it is told otherwise. Only rank 0 can see
/// that it was, and then gives no host, so that it fails at once where the others would wait.
std::string first_host_of_job(const LaunchedTask& task, const Variables& variables) {
    if (task.count && task.count == task.local_count) {
        return "127.0.0.1";
    }
    HostNames hosts = slurm_hosts(variable(variables, "SLURM_JOB_NODELIST"));
    if (hosts.empty()) {
        const std::string listed = text_if_readable(variable(variables, "PBS_NODEFILE"));
        for (const std::string_view host : split_words(listed)) {
            hosts.emplace_back(host);
        }
    }
    const std::string own = host_name();
    const auto is_here = [&own](const std::string& host) {
        return split(host, '.')[0] == split(own, '.')[0];
    };
    const bool is_elsewhere =
        task.rank == 0 && std::ranges::any_of(hosts, is_here) && !is_here(hosts.front());
    return hosts.empty() || is_elsewhere ? "" : hosts.front();
}

/// Completes a task of an `mpiexec`, whose own name for this launch is `name`, if it has one.
LaunchedTask mpiexec_task(LaunchedTask task, const std::string& name, const Variables& variables) {
    if (task.first_host.empty()) {
        task.first_host = first_host_of_job(task, variables);
    }
    const std::string job = variable(variables, "SLURM_JOB_ID") + variable(variables, "PBS_JOBID");
    task.launch = std::stoull(Sha256::of(job + ' ' + name).hex().substr(0, 12), nullptr, 16);
    return task;
}

/// Hydra names no launch in a variable. But each node's proxy, which holds the other end of
/// `PMI_FD`, was started with the address at which this `mpiexec` listens.
std::string hydra_address(const Variables& variables) {
    const auto descriptor = first_number(variables, {"PMI_FD"});
    ucred proxy{};
    socklen_t size = sizeof proxy;
    if (!descriptor ||
        ::getsockopt(static_cast<int>(*descriptor), SOL_SOCKET, SO_PEERCRED, &proxy, &size) != 0) {
        return "";
    }
    const std::string command = text_if_readable(fmt::format("/proc/{}/cmdline", proxy.pid));
    const std::vector<std::string_view> words = split(command, '\0');
    const auto option = std::ranges::find(words, "--control-port");
    return words.end() - option > 1 ? std::string(option[1]) : "";
}

/// One kind of record in the file that `PALS_APINFO` names. Slurm's `mpi/cray_shasta` writes the
/// same format, whose header starts alike in versions 1 to 5.
struct PalsTable {
    std::uint64_t record_size;
    std::uint64_t offset;
    std::int32_t count;
};

struct PalsHeader {
    std::int32_t version;
    std::uint64_t file_size;
    PalsTable networks, commands, tasks, nodes;
};

/// Under PMIx, that file is all that tells the number of tasks.
void add_pals_file(std::string_view bytes, LaunchedTask& task) {
    constexpr std::size_t node_of_task = 8;
    constexpr std::size_t name_of_node = 4;
    PalsHeader header{};
    if (bytes.size() < sizeof header) {
        return;
    }
    std::memcpy(&header, bytes.data(), sizeof header);
    const auto record = [bytes](const PalsTable& table, std::int32_t index) {
        const std::uint64_t start = table.offset + table.record_size * static_cast<unsigned>(index);
        return index >= 0 && index < table.count && start < bytes.size()
                   ? bytes.substr(start, table.record_size)
                   : std::string_view();
    };
    std::int32_t node = 0;
    const std::string_view first = record(header.tasks, 0);
    if (header.version < 1 || header.file_size != bytes.size() ||
        first.size() < node_of_task + sizeof node) {
        return;
    }
    task.count = header.tasks.count;
    std::memcpy(&node, first.substr(node_of_task).data(), sizeof node);
    if (std::string_view host = record(header.nodes, node); host.size() > name_of_node) {
        host.remove_prefix(name_of_node);
        task.first_host = take_field(host, '\0');
    }
}

} // namespace

std::optional<LaunchedTask> launched_task(const Variables& variables) {
    const auto number = [&](std::string_view name) { return first_number(variables, {name}); };
    const auto of_mpiexec = [&](std::string_view name) {
        return number(name) && !is_left_by_outer_mpiexec(name, variables);
    };
    // Open MPI and Hydra start their own daemons as a Slurm step, which their tasks inherit.
    if (const auto rank = number("OMPI_COMM_WORLD_RANK");
        rank && of_mpiexec("OMPI_COMM_WORLD_RANK")) {
        return mpiexec_task(
            {*rank, number("OMPI_COMM_WORLD_SIZE"), number("OMPI_COMM_WORLD_LOCAL_RANK"),
             number("OMPI_COMM_WORLD_LOCAL_SIZE")},
            variable(variables, "PMIX_NAMESPACE") + variable(variables, "OMPI_MCA_ess_base_jobid"),
            variables);
    }
    if (const auto rank = number("PMI_RANK"); rank && of_mpiexec("MPI_LOCALRANKID")) {
        return mpiexec_task(
            {*rank, number("PMI_SIZE"), number("MPI_LOCALRANKID"), number("MPI_LOCALNRANKS")},
            hydra_address(variables), variables);
    }
    // On a Cray, Slurm sets the variables of PALS too.
    if (auto task = slurm_task(variables)) {
        return task;
    }
    if (const auto rank = number("PALS_RANKID"); rank && !is_batch_or_terminal(variables)) {
        LaunchedTask task{*rank, number("PMI_SIZE"),
                          first_number(variables, {"PALS_LOCAL_RANKID", "PMI_LOCAL_RANK"}),
                          first_number(variables, {"PALS_LOCAL_SIZE", "PMI_LOCAL_SIZE"})};
        add_pals_file(text_if_readable(variable(variables, "PALS_APINFO")), task);
        return mpiexec_task(std::move(task), variable(variables, "PALS_APID"), variables);
    }
    return std::nullopt;
}

} // namespace lockstep
