#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/option_groups.hpp"
#include "cli/render/speed.hpp"

#include <fmt/format.h>

namespace lockstep::cli {
namespace {

constexpr const char* speed_details =
    R"(Times a matrix product, and a training step of a convolutional network and of a transformer, on 1, 2,
4 and so on threads, up to the cores that it may use. On a GPU it times each precision instead. Prints
time, speed-up, efficiency and GFLOP/s, says why the curves bend, and writes a report for
`lockstep bench compare`. It takes one or two minutes, and needs an otherwise idle machine.

Examples:
  lockstep bench speed --label laptop --out laptop.json
  lockstep bench speed --threads 1,8,64 --launcher 'srun --exclusive' --out node.json
  lockstep bench speed --script train.py -- --epochs 1      time your own program
  lockstep bench compare laptop.json node.json --html speed.html)";

int run_speed(Invocation& invocation, SpeedRequest& request) {
    Console& console = invocation.console;
    request.needs_file = !console.json;
    const auto [report, file, place] = time_environment(request, invocation);
    if (!report) {
        console.status(fmt::format("Would time the workloads in `{}`", place));
        return exit_done;
    }
    console.status(fmt::format("Timed torch {} with {} numerics in {}", report->fact("torch"),
                               report->mode, console.elapsed()));
    console.print_json(report_json(*report));
    print_speed(
        console,
        speed::compare({{report->label.empty() ? report->fact("host") : report->label, *report}}));
    if (!file.empty()) {
        console.status(
            fmt::format("Wrote `{}`; `lockstep bench compare {} --html speed.html` draws it", file,
                        shell_quote(file)));
    }
    return exit_done;
}

} // namespace

Command bench_speed_command() {
    const auto o = std::make_shared<SpeedRequest>();
    Measuring& measuring = o->measuring;
    return {
        .name = "speed",
        .summary = "Time real-sized work by number of threads, or on a GPU by precision",
        .details = speed_details,
        .options = joined(
            {{threads_option(o->threads),
              {"--script", &measuring.script, "time this program instead of the workloads", "FILE"},
              {"--out", &o->out, "where to write the report (default: speed-HOST.json)", "FILE"},
              {"--label", &o->label, "what a comparison calls this report (default: the host)",
               "NAME"},
              {"--only", &measuring.only, "only some of `matmul,cnn,transformer`", "NAMES"},
              {"--quick", &measuring.quick, "time each only once"},
              {"--mode",
               &measuring.mode,
               "compute with these numerics instead of the target's",
               "MODE",
               {"strict", "native"}},
              {"--launcher", &measuring.launcher,
               "start the runner through this command, such as `srun`", "CMD"},
              {"--device",
               &measuring.device,
               "compute here instead of on the target's device",
               "DEVICE",
               {"cpu", "cuda"}}},
             use_options(o->choice),
             group_options(o->choice.groups),
             {image_option(o->choice),
              rest({"ARG", &measuring.arguments, "the script's arguments, after `--`"})}}),
        .run = runs(run_speed, o)};
}

} // namespace lockstep::cli
