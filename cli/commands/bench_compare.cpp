#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"

namespace lockstep::cli {
namespace {

constexpr const char* compare_details =
    R"(Says for each mode and workload whether the reports are `identical` (the same bits), `close` (apart
by no more than rounding explains) or `different`, and names what can cause a difference. The exit
status is 1 if anything is `different`. Needs no project and no torch.

Examples:
  lockstep bench compare laptop.json cluster.json
  lockstep bench compare *.json --html comparison.html
  lockstep bench compare a.json b.json --require identical)";

struct CompareOptions : VerdictOptions {
    std::vector<std::string> only;
    std::vector<std::string> files;
};

int run_compare(Invocation& invocation, const CompareOptions& options) {
    refuse_to_replace_a_report(options);
    return show_comparison(invocation, compare_report_files(options.files, options.only), options);
}

} // namespace

Command bench_compare_command() {
    const auto o = std::make_shared<CompareOptions>();
    return {.name = "compare",
            .summary = "Say whether machines computed the same, and why not",
            .details = compare_details,
            .options = joined(
                {verdict_options(*o),
                 {only_option(o->only),
                  required({"FILE", &o->files, "two or more reports of `lockstep bench`"})}}),
            .run = runs(run_compare, o)};
}

} // namespace lockstep::cli
