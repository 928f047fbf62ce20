#include "project/environment/ranks.hpp"

#include "base/text.hpp"
#include "platforms/probe/launchers.hpp"

#include <algorithm>
#include <filesystem>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// Lists what `run` has set, so that a `run` further in does not take it for the user's.
constexpr const char* given_ranks_variable = "LOCKSTEP_RANKS";

bool starts_ranks_itself(const std::vector<std::string>& command) {
    const std::string program = std::filesystem::path(command.at(0)).filename().string();
    if (!program.starts_with("python")) {
        return any_glob_matches("torchrun accelerate accelerate-launch deepspeed horovodrun "
                                "composer fabric ray mpiexec* mpirun* srun sbatch salloc",
                                program);
    }
    const auto option = std::find_if(command.begin() + 1, command.end(), [](const auto& word) {
        return word == "-m" || word == "-c" || word.ends_with(".py");
    });
    return command.end() - option > 1 && *option == "-m" &&
           any_glob_matches("torch.distributed.run torch.distributed.launch accelerate.commands.* "
                            "deepspeed.launcher.*",
                            option[1]);
}

/// A library that takes the mere presence of `LOCAL_RANK` for an order, or "". Accelerate, and so
/// Hugging Face's Trainer, would average the gradients of a sweep's independent tasks. Lightning
/// would wait for processes that it used to start, except where it reads Slurm's own variables.
std::string library_that_joins_tasks(const std::vector<LockedPackage>& packages,
                                     const Variables& variables) {
    const std::string job = variable(variables, "SLURM_JOB_NAME");
    const bool reads_slurm =
        variables.contains("SLURM_NTASKS") && job != "bash" && job != "interactive";
    for (const std::string_view name :
         split_words(reads_slurm ? "accelerate" : "accelerate lightning pytorch-lightning")) {
        if (installer_of(packages, name) != nullptr) {
            return std::string(name);
        }
    }
    return "";
}

Diagnostic withheld_ranks(const std::string& library, std::uint64_t count) {
    return {fmt::format("torch's rank variables are not set, since `{}` would join these {} tasks "
                        "even if they are independent",
                        library, count),
            fmt::format("before the launch, `export WORLD_SIZE={}` if they train one model, or "
                        "`export WORLD_SIZE=1` if they do not",
                        count)};
}

void forget_given_ranks(Variables& variables) {
    const std::string given = variable(variables, given_ranks_variable);
    variables.erase(given_ranks_variable);
    for (std::string_view value : split_words(given)) {
        if (const std::string name(take_field(value, '=')); variable(variables, name) == value) {
            variables.erase(name);
        }
    }
}

/// Below the ports that Linux gives to outgoing connections. Their number is prime, so that every
/// part of `launch` has a say.
std::uint64_t port_of_launch(std::uint64_t launch) {
    return 20'000 + launch % 10'007;
}

Diagnostic rank_gap(std::string_view name, std::string_view what, std::string_view value) {
    return {
        fmt::format("`{}` is not set for torch.distributed, since the launcher does not tell {}",
                    name, what),
        fmt::format("set it for all ranks, as in `export {}={}`", name, value)};
}

} // namespace

RankVariables with_rank_variables(Variables variables, const std::vector<std::string>& command,
                                  const std::vector<LockedPackage>& packages) {
    if (variables.contains("TORCHELASTIC_RUN_ID")) {
        return {std::move(variables)}; // a worker of torchrun
    }
    forget_given_ranks(variables);
    const auto task = launched_task(variables);
    if (!task || starts_ranks_itself(command)) {
        return {std::move(variables)};
    }
    const auto wanted = parse_unsigned(variable(variables, "WORLD_SIZE"));
    const auto count = task->count ? task->count : wanted;
    if (!count) {
        const bool tells = task->rank == 0 && variables.contains("PALS_RANKID");
        return {std::move(variables),
                tells ? std::optional(rank_gap("WORLD_SIZE", "the number of ranks", "8"))
                      : std::nullopt};
    }
    if (*count < 2 || wanted == 1U) {
        return {std::move(variables)};
    }
    if (const std::string library = library_that_joins_tasks(packages, variables);
        !wanted && !library.empty()) {
        return {std::move(variables),
                task->rank == 0 ? std::optional(withheld_ranks(library, *count)) : std::nullopt};
    }
    std::vector<std::string> given;
    const auto give = [&](const char* name, const auto& value) {
        if (variable(variables, name).empty()) {
            variables[name] = fmt::format("{}", value);
            given.push_back(fmt::format("{}={}", name, value));
        }
    };
    // With another `WORLD_SIZE` the tasks are not the ranks: each may start several.
    if (wanted.value_or(*count) == *count) {
        give("RANK", task->rank);
        give("WORLD_SIZE", *count);
        if (task->local_rank) {
            give("LOCAL_RANK", *task->local_rank);
        }
        if (task->local_count) {
            give("LOCAL_WORLD_SIZE", *task->local_count);
        }
    }
    give("MASTER_PORT", port_of_launch(task->launch));
    if (!task->first_host.empty()) {
        give("MASTER_ADDR", task->first_host);
    }
    variables[given_ranks_variable] = join(given, " ");
    const bool tells = task->rank == 0 && !variables.contains("MASTER_ADDR");
    return {std::move(variables),
            tells ? std::optional(rank_gap("MASTER_ADDR", "the other ranks where rank 0 runs",
                                           "HOST_OF_RANK_0"))
                  : std::nullopt};
}

} // namespace lockstep
