#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* bench_details =
    R"(Runs a suite of torch workloads twice: in strict mode, with the kernels and threads pinned as
`numerics = "strict"` pins them, and in native mode, as the machine chooses. Checks each result
against a float64 reference, times it, and writes a report for `lockstep bench compare`. The exit
status is 1 if a result is wrong.

With `--script`, it runs your program instead, as `lockstep run python` would, and fingerprints the
tensors and arrays that it leaves. It does so twice in each mode, and says if the two runs differ.

Examples:
  lockstep bench --out laptop.json
  lockstep bench --target gpu --launcher 'srun --gpus 1' --out gpu.json
  lockstep bench --script train.py --out mine.json
  lockstep bench --script train.py --trace -- --epochs 1
  lockstep bench --image env.sif --out container.json
  lockstep bench compare laptop.json gpu.json)";

int run_bench(Invocation& invocation, BenchRequest& request) {
    Console& console = invocation.console;
    request.needs_file = !console.json;
    const auto [report, file, place] = bench_environment(request, invocation);
    if (!report) {
        console.status(fmt::format("Would run the benchmark in `{}`", place));
        return exit_done;
    }
    console.status(
        fmt::format("Measured {} with the {} runner in {}", hardware_of(report->any_run()),
                    report->runner == "python" ? "Python" : "LibTorch", console.elapsed()));
    if (console.json) {
        console.write(render_report(*report));
    }
    const int status = show_report(invocation, *report);
    if (!file.empty()) {
        console.status(fmt::format("Wrote `{}`, for `lockstep bench compare`", file));
    }
    return status;
}

} // namespace

Command bench_command() {
    const auto o = std::make_shared<BenchRequest>();
    return {
        .name = "bench",
        .summary = "Record what torch computes here, and how fast",
        .details = bench_details,
        .options = joined(
            {{{"--out", &o->out, "where to write the report (default: bench-HOST.json)", "FILE"},
              {"--label", &o->label, "what a comparison calls this report (default: the host)",
               "NAME"}},
             measuring_options(o->measuring),
             use_options(o->choice),
             group_options(o->choice.groups),
             {image_option(o->choice),
              rest({"ARG", &o->measuring.arguments, "the script's arguments, after `--`"})}}),
        .subcommands = {bench_speed_command(), bench_compare_command()},
        .run = runs(run_bench, o)};
}

} // namespace lockstep::cli
