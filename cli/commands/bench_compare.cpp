#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "cli/render/speed.hpp"

namespace lockstep::cli {
namespace {

constexpr const char* compare_details =
    R"(Says for each mode and workload whether the reports are `identical` (the same bits), `close` (apart
by no more than rounding explains) or `different`, and names what can cause a difference. The exit
status is 1 if anything is `different`. Needs no project and no torch.

For reports of `lockstep bench speed`, of which one is enough, it puts the times into one table and
says why each curve bends. `--html` adds charts.

Examples:
  lockstep bench compare laptop.json cluster.json
  lockstep bench compare *.json --html comparison.html
  lockstep bench compare a.json b.json --require identical
  lockstep bench compare speed-*.json --html speed.html --csv speed.csv)";

struct CompareOptions : VerdictOptions {
    std::vector<std::string> only;
    std::vector<std::string> files;
};

int run_compare(Invocation& invocation, const CompareOptions& options) {
    refuse_to_replace_a_report(options);
    const std::vector<ReportFile> files = read_report_files(options.files);
    if (const auto timed = compare_speed_files(files, options.only)) {
        refuse_verdict_on_speed(options);
        show_speed(invocation, *timed, options);
        return exit_done;
    }
    return show_comparison(invocation, compare_report_files(files, options.only), options);
}

} // namespace

Command bench_compare_command() {
    const auto o = std::make_shared<CompareOptions>();
    return {.name = "compare",
            .summary = "Say whether machines computed the same, or how fast, and why",
            .details = compare_details,
            .options = joined(
                {verdict_options(*o),
                 {only_option(o->only),
                  required({"FILE", &o->files,
                            "two or more reports of `lockstep bench`, or any of `bench speed`"})}}),
            .run = runs(run_compare, o)};
}

} // namespace lockstep::cli
