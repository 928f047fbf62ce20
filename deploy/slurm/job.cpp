#include "deploy/slurm/job.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "deploy/pack/bytecode.hpp"
#include "deploy/pack/pack.hpp"
#include "deploy/slurm/scaling.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::embedded {
std::string_view job_machinery();
}

namespace lockstep::slurm {
namespace {

struct ReservedOption {
    std::string_view name;
    char letter;
    std::string_view instead; ///< `{}` stands for the heading of the manifest's Slurm settings
};

constexpr std::string_view own_files = "the log and the output go to the folder that `--out` names";
constexpr std::string_view one_run = "lockstep follows one run of one job; submit each by itself";
constexpr std::array<ReservedOption, 12> reserved_options{{
    {"--output", 'o', own_files},
    {"--error", 'e', own_files},
    {"--chdir", 'D', "the command runs in the folder that it is submitted from"},
    {"--nodes", 'N', "write `--nodes N`, or `nodes = N` under `{}`"},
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

void check_further_option(const std::string& option, const ManifestFile& manifest) {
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
                                  fmt::format(fmt::runtime(instead), manifest.heading("slurm")));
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
}

bool is_gres_option(const std::string& option) {
    return option.starts_with("--gres=");
}

bool asks_gpus_for_each_node(const std::string& option) {
    return option.starts_with("--gpus-per-node") ||
           (is_gres_option(option) && contains_any(option, {"=gpu", ",gpu", "/gpu", "gres:gpu"}));
}

/// A GPU target is of no use without one, so it gets one unless the user has said otherwise.
std::string gpus_to_ask_for(const JobPlan& plan) {
    const JobSettings& settings = plan.settings;
    if (settings.gpus == "0" || std::ranges::any_of(settings.options, asks_gpus_for_each_node)) {
        return "";
    }
    // Slurm refuses a whole GPU beside a share of one.
    const auto names_gpus = [](const auto& option) {
        return starts_with_any(option, {"--gpus", "-G"}) ||
               (is_gres_option(option) && contains_any(option, {"shard", "mps", "=none"}));
    };
    const bool by_default = settings.gpus.empty() && plan.device == "cuda" &&
                            std::ranges::none_of(settings.options, names_gpus);
    return by_default ? "1" : settings.gpus;
}

/// The user's options and the GPUs. Every site takes `--gres`, while `--gpus-per-node` needs
/// `select/cons_tres`. Only the last `--gres` counts, so the GPUs join the user's own.
std::vector<std::string> options_with_gpus(const JobPlan& plan) {
    std::vector<std::string> options = plan.settings.options;
    const std::string gpus = gpus_to_ask_for(plan);
    if (gpus.empty()) {
        return options;
    }
    const std::string request = "gpu:" + replace_all(gpus, ",", ",gpu:");
    const auto own = std::find_if(options.rbegin(), options.rend(), is_gres_option);
    if (own == options.rend()) {
        options.insert(options.begin(), "--gres=" + request);
    } else {
        *own += ',' + request;
    }
    return options;
}

/// Slurm expands `%` in a file's name, unless the name holds a backslash; then it drops single
/// backslashes instead.
std::string literal_file_pattern(const std::string& path) {
    return path.find('\\') != std::string::npos ? replace_all(path, "\\", "\\\\")
                                                : replace_all(path, "%", "%%");
}

/// One word for bash, on one line: sbatch refuses a script with a carriage return, and a line of
/// the user's must never be read as a directive.
std::string bash_word(std::string_view text) {
    const auto is_unprintable = [](unsigned char c) { return c < ' ' || c >= 0x7f; };
    if (text.find_first_of("'\\$`~") == std::string_view::npos &&
        std::ranges::none_of(text, is_unprintable)) {
        return shell_quote(text);
    }
    std::string word = "$'";
    for (const char c : text) {
        if (c == '\n') {
            word += "\\n";
        } else if (is_unprintable(static_cast<unsigned char>(c))) {
            word += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
        } else {
            word += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
        }
    }
    return word + '\'';
}

std::string bash_words(const std::vector<std::string>& words) {
    std::string text;
    for (const std::string& word : words) {
        text += ' ' + bash_word(word);
    }
    return text;
}

/// `$NAME`, `${NAME}` and a leading `~/` take the node's values. All else is literal.
std::string bash_word_with_variables(std::string_view text) {
    std::string word;
    std::string literal;
    if (text.starts_with("~/")) {
        word = "\"$HOME\"";
        text.remove_prefix(1);
    }
    while (!text.empty()) {
        const std::size_t start = text.starts_with("${") ? 2 : 1;
        std::size_t end = start;
        while (end < text.size() && (is_alphanumeric(text[end]) || text[end] == '_')) {
            ++end;
        }
        if (text[0] != '$' || end == start || is_digit(text[start]) ||
            (start == 2 && text.substr(end, 1) != "}")) {
            literal += text[0];
            text.remove_prefix(1);
            continue;
        }
        word +=
            fmt::format("{}\"${{{}:?is not set on the node}}\"",
                        literal.empty() ? "" : bash_word(literal), text.substr(start, end - start));
        literal.clear();
        text.remove_prefix(end + start - 1);
    }
    return literal.empty() ? word : word + bash_word(literal);
}

/// sbatch splits such a line at spaces and ends it at `#`, outside quotes.
std::string sbatch_directive(const std::string& option) {
    if (option.find_first_of(" \"'\\#") == std::string::npos) {
        return fmt::format("#SBATCH {}\n", option);
    }
    const std::size_t value = option.find('=') + 1;
    return fmt::format("#SBATCH {}\"{}\"\n", option.substr(0, value),
                       replace_all(replace_all(option.substr(value), "\\", "\\\\"), "\"", "\\\""));
}

std::string job_variables(const JobPlan& plan) {
    const std::string& scratch = plan.settings.scratch;
    return fmt::format(
        "folder={}\ndirectory={}\nheld={}\nscratch={}\n"
        "work=$scratch/lockstep-job-$SLURM_JOB_ID-$RANDOM\nlockstep={}\n",
        bash_word(plan.folder.string()), bash_word(plan.directory.string()),
        bash_word(plan.pack.string()),
        scratch.empty() ? "${SLURM_TMPDIR:-${TMPDIR:-/tmp}}" : bash_word_with_variables(scratch),
        plan.settings.program.empty() ? fmt::format("$work/{}", deploy::packed_program)
                                      : bash_word_with_variables(plan.settings.program));
}

/// Each step's function, and the lines that call them.
struct JobSteps {
    std::string functions;
    std::string calls;

    void add(std::string_view name, std::string_view body, std::string_view call) {
        functions += fmt::format("\nstep_{}() {{\n    {}\n}}\n", name, body);
        calls += fmt::format("    {}\n", call);
    }
};

void add_install_steps(const JobPlan& plan, JobSteps& steps) {
    std::vector<std::string> lines;
    if (!plan.pack.empty()) {
        steps.calls += "    send \"$held\" pack\n";
    }
    if (plan.settings.program.empty()) {
        lines.emplace_back("unpack_lockstep || return");
    }
    if (plan.image.empty()) {
        lines.push_back(fmt::format(
            "LOCKSTEP_CACHE_DIR=$work/cache LOCKSTEP_LAYOUT=tree {}=1 \\\n"
            "        \"$lockstep\" sync --quiet \\\n"
            "        --no-config --from \"$work/pack\" --target {} --prefix \"$work/env\"",
            deploy::pack_bytecode_variable, bash_word(plan.target)));
    } else {
        steps.calls += fmt::format("    send {} image\n", bash_word(plan.image.string()));
        // Tells a node that cannot use the image from a command that fails.
        lines.emplace_back(R"("$lockstep" run --image "$work/image" true)");
    }
    steps.add("install", join(lines, "\n    "), "step install --kill-on-bad-exit=1 || exit");
}

std::string_view node_environment(const JobPlan& plan) {
    return plan.image.empty() ? "--no-sync --prefix \"$work/env\"" : "--image \"$work/image\"";
}

constexpr std::string_view bench_step = R"("$lockstep" bench --quiet {} \
        --label {}"$SLURMD_NODENAME"{} --out "$LOCKSTEP_RESULTS/bench.json"{} >/dev/null
    # With status 1 the report holds a wrong result, for the comparison to name.
    local status=$?
    [[ $status == 1 && -s $LOCKSTEP_RESULTS/bench.json ]] || return "$status")";

constexpr std::string_view speed_step = R"("$lockstep" bench speed --quiet {} \
        --label {}"$SLURMD_NODENAME"{} --out "$LOCKSTEP_RESULTS/speed.json"{} >/dev/null)";

/// srun does not always take the job's CPUs for each task, and may bind a lone task to one core.
constexpr std::string_view on_all_cpus =
    R"( --cpu-bind=none \
        ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"})";

void add_bench_steps(const JobPlan& plan, JobSteps& steps) {
    const std::string image_name =
        plan.image.empty() ? "" : bash_word(fmt::format(" ({})", plan.image.filename().string()));
    steps.add("bench",
              fmt::format(fmt::runtime(plan.speed ? speed_step : bench_step),
                          node_environment(plan), bash_word(plan.target + '/'), image_name,
                          bash_words(plan.bench_arguments)),
              fmt::format("step bench --kill-on-bad-exit=0 --wait=0{} || exit",
                          plan.speed ? on_all_cpus : ""));
    if (plan.scaling_steps == 0) {
        return;
    }
    std::vector<std::string> arguments{plan.device, std::to_string(plan.scaling_steps)};
    for (const std::uint64_t count : scaling_counts(plan.settings.nodes)) {
        arguments.push_back(std::to_string(count));
    }
    steps.add("scaling",
              fmt::format("\"$lockstep\" run {} -- python -{} <\"$folder/{}\"",
                          node_environment(plan), bash_words(arguments), scaling_program_file),
              "step scaling --kill-on-bad-exit=1");
}

} // namespace

std::vector<std::string> sbatch_options(const JobPlan& plan) {
    const JobSettings& settings = plan.settings;
    check_job_settings(settings);
    for (const std::string& option : settings.options) {
        check_further_option(option, plan.manifest);
    }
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
    append_all(options, options_with_gpus(plan));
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

std::string job_script(const JobPlan& plan) {
    std::string text = "#!/bin/bash\n";
    for (const std::string& option : sbatch_options(plan)) {
        text += sbatch_directive(option);
    }
    JobSteps steps;
    add_install_steps(plan, steps);
    if (plan.command.empty()) {
        add_bench_steps(plan, steps);
    } else {
        steps.add("command",
                  fmt::format("\"$lockstep\" run {} --{}", node_environment(plan),
                              bash_words(plan.command)),
                  fmt::format("step_in_tasks command --kill-on-bad-exit=1 >>\"$folder/{}\"",
                              output_file));
    }
    const std::string_view machinery = embedded::job_machinery();
    return text +
           fmt::format(
               "\n# Written by `lockstep submit`, which also makes `folder` and the pack that "
               "`held` names.\n# `work` is on each node's own storage, and is removed once "
               "the results are back.\n{}\nmain() {{\n    prepare\n{}}}\n{}\n{}\nmain\n",
               job_variables(plan), steps.calls, steps.functions,
               machinery.substr(machinery.find('\n') + 1));
}

} // namespace lockstep::slurm
