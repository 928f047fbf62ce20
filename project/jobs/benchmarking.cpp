#include "project/jobs/benchmarking.hpp"

#include "base/io/text_file.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "project/environment/on_node.hpp"
#include "project/environment/programs.hpp"

#include <algorithm>
#include <cerrno>
#include <fmt/format.h>
#include <unistd.h>

namespace lockstep {
namespace {

/// Splits at white space outside quotes, as a shell would, but expands nothing.
std::vector<std::string> launcher_words(std::string_view text) {
    std::vector<std::string> words;
    char quote = 0;
    bool in_word = false;
    for (std::size_t i = 0; i < text.size(); ++i) {
        const char c = text[i];
        if (quote == 0 && is_space(c)) {
            in_word = false;
            continue;
        }
        if (!std::exchange(in_word, true)) {
            words.emplace_back();
        }
        if (c == '\\' && quote != '\'' && i + 1 < text.size()) {
            words.back() += text[++i];
        } else if ((c == '\'' || c == '"') && (quote == 0 || quote == c)) {
            quote = quote == 0 ? c : '\0';
        } else {
            words.back() += c;
        }
    }
    if (quote != 0) {
        throw Error(ErrorCode::usage, "`--launcher` has a quote that is never closed");
    }
    return words;
}

} // namespace

bench::BenchOptions bench_options(const BenchRequest& request) {
    const Measuring& given = request.measuring;
    bench::BenchOptions options{.device = given.device,
                                .launcher = launcher_words(given.launcher),
                                .only = only_patterns(given.only),
                                .quick = given.quick,
                                .script = given.script.value_or(""),
                                .arguments = given.arguments,
                                .trace = given.trace,
                                .label = request.label};
    if (!given.mode.empty()) {
        options.modes = {given.mode == "strict" ? bench::Mode::strict : bench::Mode::native};
    }
    if (!given.runner.empty()) {
        options.runner = given.runner == "python" ? bench::Runner::python : bench::Runner::libtorch;
    }
    return options;
}

bench::Subject subject_of(const Environment& environment, const Variables& variables) {
    return {environment.target, environment.folder, environment.project_dir, variables};
}

void check_writable(const fs::path& file) {
    const fs::path folder = fs::absolute(file).parent_path();
    if (fs::is_directory(file) || access(folder.c_str(), W_OK) != 0) {
        throw system_failure(fmt::format("cannot write `{}`", file.string()),
                             fs::is_directory(file) ? EISDIR : errno)
            .with_hint("name another file with `--out`");
    }
}

std::string default_report_file(std::string_view kind, const std::string& label,
                                const std::string& host) {
    std::string name = label.empty() ? host : label;
    std::ranges::replace_if(
        name, [](char c) { return !is_alphanumeric(c) && c != '.' && c != '-'; }, '_');
    return fmt::format("{}-{}.json", kind, name.substr(0, 100));
}

std::vector<std::string> only_patterns(const std::vector<std::string>& lists) {
    std::vector<std::string> patterns;
    for (const std::string& list : lists) {
        for (const std::string_view pattern : split(list, ',')) {
            patterns.emplace_back(trim(pattern));
        }
    }
    return patterns;
}

void check_script_is_named(const Measuring& measuring) {
    if (measuring.script.value_or("").empty() &&
        (measuring.trace || !measuring.arguments.empty())) {
        throw Error(ErrorCode::usage,
                    measuring.trace ? "`--trace` needs a script"
                                    : "the words after `--` are for a script, and none is named",
                    {},
                    fmt::format("write `--script train.py {}`",
                                measuring.trace ? "--trace" : "-- ARGUMENTS"));
    }
}

void check_launcher_and_image(const Measuring& measuring, const EnvironmentChoice& choice) {
    if (!measuring.launcher.empty() && !choice.image.empty()) {
        throw Error(ErrorCode::usage, "`--launcher` does not go with `--image`", {},
                    "put the launcher in front, as in `srun lockstep bench --image env.sif`");
    }
}

BenchOutcome bench_environment(const BenchRequest& request, const Session& session) {
    check_script_is_named(request.measuring);
    const bench::BenchOptions options = bench_options(request);
    const bool writes = request.needs_file || !request.out.empty();
    if (writes) {
        check_writable(request.out.empty() ? "bench-HOST.json" : request.out);
    }
    check_launcher_and_image(request.measuring, request.choice);
    if (session.dry_run) {
        return {.place = planned_place(request.choice, session)};
    }
    const auto [environment, variables] =
        enter_environment(request.choice, session, {request.out, options.script});
    bench::Report report =
        run_benchmark(subject_of(environment, variables), options, session.reporter);
    const std::string file =
        writes && request.out.empty()
            ? default_report_file("bench", report.label, report.any_run().fact("host"))
            : request.out;
    if (writes) {
        write_file_atomically(file, render_report(report));
    }
    return {std::move(report), file};
}

bench::ModeRun check_torch(const Environment& environment, const Session& session) try {
    return check_installation(subject_of(unpacked(environment, session), session.variables),
                              session.reporter);
} catch (const Error& error) {
    throw error.within("the environment is installed, but its check failed");
}

void refuse_to_replace_a_report(const VerdictOptions& options) {
    for (const auto& [option, file] : {std::pair{"--html", options.html}, {"--csv", options.csv}}) {
        if (file.ends_with(".json")) {
            throw Error(ErrorCode::usage,
                        fmt::format("`{}` names the file to write, and `{}` looks like a report",
                                    option, file),
                        {}, fmt::format("write `{} comparison.{}`", option, option + 2));
        }
    }
}

std::vector<ReportFile> read_report_files(const std::vector<std::string>& names) {
    return transformed(
        names, [](const std::string& name) { return ReportFile{name, read_text_file(name)}; });
}

bench::ReportComparison compare_report_files(const std::vector<ReportFile>& files,
                                             const std::vector<std::string>& only) {
    std::vector<bench::NamedReport> reports;
    for (const auto& [file, text] : files) {
        reports.push_back({file, bench::parse_report(text, file)});
    }
    if (reports.size() < 2) {
        throw Error(
            ErrorCode::usage, "a comparison needs two reports or more", {},
            "run `lockstep bench --out FILE` on each machine, and copy the files to one of them");
    }
    bench::reject_repeated_reports(reports);
    bench::name_reports(reports);
    return bench::compare_reports(std::move(reports), only_patterns(only));
}

} // namespace lockstep
