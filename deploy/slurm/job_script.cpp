#include "base/text.hpp"
#include "deploy/pack/pack.hpp"
#include "deploy/slurm/job.hpp"
#include "deploy/slurm/scaling.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::embedded {
std::string_view job_machinery();
}

namespace lockstep::slurm {
namespace {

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
        lines.push_back(
            fmt::format("LOCKSTEP_CACHE_DIR=$work/cache \"$lockstep\" sync --quiet --no-config \\\n"
                        "        --from \"$work/pack\" --target {} --prefix \"$work/env\"",
                        bash_word(plan.target)));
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

void add_bench_steps(const JobPlan& plan, JobSteps& steps) {
    const std::string image_name =
        plan.image.empty() ? "" : bash_word(fmt::format(" ({})", plan.image.filename().string()));
    steps.add("bench",
              fmt::format(bench_step, node_environment(plan), bash_word(plan.target + '/'),
                          image_name, bash_words(plan.bench_arguments)),
              "step bench --kill-on-bad-exit=0 --wait=0 || exit");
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
