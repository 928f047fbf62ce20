#include "base/error.hpp"
#include "base/text.hpp"
#include "deploy/slurm/job.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::slurm {
namespace {

struct ReservedOption {
    std::string_view name;
    char letter;
    std::string_view instead;
};

constexpr std::string_view own_files = "the log and the output go to the folder that `--out` names";
constexpr std::string_view one_run = "lockstep follows one run of one job; submit each by itself";
constexpr std::array<ReservedOption, 12> reserved_options{{
    {"--output", 'o', own_files},
    {"--error", 'e', own_files},
    {"--chdir", 'D', "the command runs in the folder that it is submitted from"},
    {"--nodes", 'N', "write `--nodes N`, or `nodes = N` under `[slurm]`"},
    {"--array", 'a', one_run},
    {"--requeue", 0, one_run},
    {"--no-kill", 'k', "a job ends when one of its nodes fails"},
    {"--wrap", 0, "write the command after `lockstep submit`"},
    {"--wait", 'W', "`submit` waits unless it is given `--no-wait`"},
    {"--quiet", 'Q', "write `lockstep submit -q`"},
    {"--test-only", 0, "write `lockstep submit --dry-run`"},
    {"--help", 'h', "`man sbatch` lists the options"},
}};

bool has_control_character(std::string_view text) {
    return std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == 0x7f; });
}

Error refused_setting(std::string_view key, std::string_view value, const std::string& cause,
                      std::string_view hint) {
    return {ErrorCode::invalid_input,
            fmt::format("`{}` cannot be the job's {}", replace_all(value, "\n", "\\n"), key),
            {cause},
            std::string(hint)};
}

void check_further_option(const std::string& option) {
    const std::string_view name = split(option, '=')[0];
    if (name.size() < 2 || name == "--" || !name.starts_with('-') ||
        name.find(' ') != std::string_view::npos) {
        throw refused_setting("option", option, "each option is one word that starts with a dash",
                              "join an option and its value, as in `--mem=32G`");
    }
    // A lone letter would take the next option for its value.
    if (option.size() == 2 && std::string_view("HIOsv").find(option[1]) == std::string_view::npos) {
        throw refused_setting("option", option, "it has no value",
                              "join an option and its value, as in `--mem=32G`");
    }
    for (const auto& [reserved, letter, instead] : reserved_options) {
        if (name == reserved || name[1] == letter) {
            throw refused_setting("option", option, fmt::format("lockstep decides `{}`", reserved),
                                  instead);
        }
    }
}

bool is_time_limit(std::string_view text) {
    if (const std::string word = to_lower(text); word == "unlimited" || word == "infinite") {
        return true;
    }
    const auto is_number = [](std::string_view part) { return parse_unsigned(part).has_value(); };
    const std::vector<std::string_view> halves = split(text, '-');
    const std::vector<std::string_view> clock = split(halves.back(), ':');
    return (halves.size() == 1 || (halves.size() == 2 && is_number(halves[0]))) &&
           clock.size() <= 3 && std::ranges::all_of(clock, is_number);
}

void check_job_settings(const JobSettings& settings) {
    if (!settings.time.empty() && !is_time_limit(settings.time)) {
        throw refused_setting("time limit", settings.time, "Slurm has no such way to write a time",
                              "write `30` for minutes, `2:00:00` for hours or `1-0` for a day");
    }
    if (!settings.gpus.empty() && !parse_unsigned(split(settings.gpus, ':').back())) {
        throw refused_setting("GPUs", settings.gpus, "it does not end in a count",
                              "write the count for each node, as in `1` or `a100:4`");
    }
    std::ranges::for_each(settings.options, check_further_option);
}

/// A GPU target is of no use without one, so it gets one unless the user has said otherwise.
std::string gpus_to_ask_for(const JobPlan& plan) {
    const auto names_gpus = [](const std::string& option) {
        return option.starts_with("--gres=") || option.starts_with("--gpus") ||
               option.starts_with("-G");
    };
    if (plan.settings.gpus.empty() && plan.device == "cuda" &&
        std::ranges::none_of(plan.settings.options, names_gpus)) {
        return "1";
    }
    return plan.settings.gpus == "0" ? "" : plan.settings.gpus;
}

/// Slurm expands `%` in a file's name, unless the name holds a backslash; then it drops single
/// backslashes instead.
std::string literal_file_pattern(const std::string& path) {
    return path.find('\\') != std::string::npos ? replace_all(path, "\\", "\\\\")
                                                : replace_all(path, "%", "%%");
}

} // namespace

std::vector<std::string> sbatch_options(const JobPlan& plan) {
    const JobSettings& settings = plan.settings;
    check_job_settings(settings);
    if (has_control_character(plan.folder.string())) {
        throw refused_setting("folder", plan.folder.string(), "it holds a control character",
                              "name another with `--out`");
    }
    std::vector<std::string> options;
    const auto add = [&options](std::string_view name, const std::string& value) {
        if (!value.empty()) {
            options.push_back(fmt::format("{}={}", name, value));
        }
    };
    add("--job-name", "lockstep-" + plan.target);
    add("--account", settings.account);
    add("--partition", settings.partition);
    add("--time", settings.time);
    add("--gpus-per-node", gpus_to_ask_for(plan));
    options.insert(options.end(), settings.options.begin(), settings.options.end());
    // These come last, so that they also win over a user's abbreviation of them.
    add("--nodes", settings.nodes > 0 ? std::to_string(settings.nodes) : "");
    add("--output", literal_file_pattern((plan.folder / log_file).string()));
    options.emplace_back("--no-requeue");
    if (const auto bad = std::ranges::find_if(options, has_control_character);
        bad != options.end()) {
        throw refused_setting("option", *bad, "it holds a line break or another control character",
                              "write it on one line");
    }
    return options;
}

} // namespace lockstep::slurm
