#include "bench/speed/findings.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "bench/presentation.hpp"

#include <algorithm>
#include <cmath>
#include <fmt/format.h>

namespace lockstep::speed {
namespace {

/// The part of a run that memory or starting up must take, to be named as a cause.
constexpr double notable_share = 0.15;

double ratio(std::uint64_t more, std::uint64_t fewer) {
    return static_cast<double>(more) / static_cast<double>(fewer);
}

/// Twice the threads should give 1.68 times the speed.
bool falls_short(double gain, double growth) {
    return gain < std::pow(growth, 0.75);
}

bool is_disturbed(const Point& point, const Cpus& cpus) {
    return point.other_cpus > std::max(0.25, 0.1 * static_cast<double>(cpus.allowed));
}

std::string threads_of(const Point& point) {
    return count_of(point.threads, "thread");
}

std::string gigabytes(double bytes) {
    return figure(bytes / 1e9) + " GB";
}

/// From one number of threads to the next.
struct Step {
    const Point& from;
    const Point& to;

    double gain() const { return from.seconds / to.seconds; }
    double growth() const { return ratio(to.threads, from.threads); }
};

std::optional<Finding> memory_cause(const Report& report, const Step& step) {
    const auto before = report.bandwidth(step.from.threads);
    const auto after = report.bandwidth(step.to.threads);
    if (!before || !after || !falls_short(*after / *before, step.growth())) {
        return std::nullopt;
    }
    const std::string limit =
        fmt::format("Memory does not keep up: it delivers {}/s to {} and {}/s to {}",
                    gigabytes(*before), threads_of(step.from), gigabytes(*after), step.to.threads);
    if (step.to.bytes == 0) {
        return Finding{.factor = "memory",
                       .text = limit + ", which slows whatever part works on large arrays."};
    }
    const double share = step.to.bytes / *after / step.to.seconds;
    if (share < notable_share) {
        return std::nullopt;
    }
    return Finding{
        .factor = "memory",
        .text = fmt::format("{}. At that rate, moving this workload's {} takes {} of its time.",
                            limit, gigabytes(step.to.bytes),
                            share > 0.9 ? "most" : fmt::format("about {:.0f}%", 100 * share))};
}

std::string unexplained(const Step& step) {
    std::string text = fmt::format("From {} to {}, no measured limit explains it: the cores were "
                                   "free and at work, and memory accounts for little.",
                                   step.from.threads, threads_of(step.to));
    if (step.gain() > 1.02) {
        // Amdahl's law, solved for the serial share from two times.
        const double before = ratio(1, step.from.threads);
        const double after = ratio(1, step.to.threads);
        const double serial =
            (before - step.gain() * after) / (step.gain() * (1 - after) - (1 - before));
        text += fmt::format(" The times are as if {:.2g}% of the work ran on one thread.",
                            100 * serial);
    }
    return text;
}

/// Why threads that each had a core to themselves gained little.
std::vector<Finding> causes_on_free_cores(const Report& report, const Step& step) {
    const Point& point = step.to;
    std::vector<Finding> causes;
    if (point.startup_seconds > notable_share * point.seconds) {
        causes.push_back({.factor = "startup",
                          .text = fmt::format(
                              "Importing torch takes about {} of the {} on {}, and threads do "
                              "not shorten that.",
                              bench::format_seconds(std::min(point.startup_seconds, point.seconds)),
                              bench::format_seconds(point.seconds), threads_of(point))});
    }
    if (point.busy_cpus < 0.8 * static_cast<double>(std::min(point.threads, report.cpus.usable))) {
        const bool in_blas = point.workload == "matmul" && report.script.empty();
        causes.push_back(
            {.factor = "idle",
             .text = fmt::format("Of {}, only {:.1f} were at work on average: {}.",
                                 threads_of(point), point.busy_cpus,
                                 in_blas ? "the BLAS library did not keep them all busy"
                                         : "part of the work runs on one thread, or waits")});
    }
    if (const auto memory = memory_cause(report, step)) {
        causes.push_back(*memory);
    }
    if (causes.empty()) {
        causes.push_back({.factor = "unknown", .text = unexplained(step)});
    }
    return causes;
}

std::vector<Finding> causes_of(const Report& report, const Step& step) {
    const Cpus& cpus = report.cpus;
    const Point& point = step.to;
    std::vector<Finding> causes;
    if (point.threads > cpus.cores && cpus.usable > std::max(cpus.cores, step.from.threads)) {
        causes.push_back({.factor = "hyperthreads",
                          .text = fmt::format("Beyond {}, threads are hyperthreads: they share a "
                                              "core's arithmetic units, and add none.",
                                              cpus.cores)});
    }
    if (point.threads > cpus.usable) {
        causes.push_back({.factor = "oversubscribed",
                          .text = fmt::format("The run could use only {}, so {} take turns.",
                                              count_of(cpus.usable, "CPU"), threads_of(point))});
    }
    const std::uint64_t cores = std::min(point.threads, cpus.cores);
    if (!causes.empty() && (cores <= step.from.threads ||
                            !falls_short(step.gain(), ratio(cores, step.from.threads)))) {
        return causes;
    }
    if (is_disturbed(point, cpus) &&
        static_cast<double>(point.threads) + point.other_cpus > static_cast<double>(cpus.cores)) {
        causes.push_back(
            {.factor = "busy",
             .text = fmt::format("Other programs took {:.1f} of {} while {} ran.", point.other_cpus,
                                 count_of(cpus.allowed, "CPU"), threads_of(point))});
    } else {
        append_all(causes, causes_on_free_cores(report, step));
    }
    return causes;
}

std::string bend_in_words(const Step& step) {
    const std::string gain =
        step.gain() < 0.98   ? fmt::format("take {} times as long", figure(1 / step.gain()))
        : step.gain() < 1.02 ? "are no faster"
                             : fmt::format("are only {} times as fast", figure(step.gain()));
    return fmt::format("The curve bends after {}: {} {}.", threads_of(step.from), step.to.threads,
                       gain);
}

std::vector<Finding> curve_findings(const Report& report, const std::vector<Point>& curve) {
    if (curve.size() < 2) {
        return {{.factor = "curve",
                 .text = fmt::format("It was timed only on {}, so there is no curve.",
                                     threads_of(curve[0]))}};
    }
    std::vector<Finding> found;
    for (std::size_t i = 1; i < curve.size(); ++i) {
        const Step step{curve[i - 1], curve[i]};
        if (!falls_short(step.gain(), step.growth())) {
            continue;
        }
        if (found.empty()) {
            found.push_back({.factor = "curve", .text = bend_in_words(step)});
        }
        for (Finding& cause : causes_of(report, step)) {
            if (std::ranges::count(found, cause.factor, &Finding::factor) == 0) {
                found.push_back(std::move(cause));
            }
        }
    }
    const Point& best = *std::ranges::min_element(curve, {}, &Point::seconds);
    const std::string gain =
        fmt::format("{} times as fast as on {}", figure(best.speedup), curve[0].threads);
    if (found.empty()) {
        found.push_back({.factor = "curve",
                         .text = fmt::format("The curve does not bend: on {} it is {}.",
                                             threads_of(best), gain)});
    } else if (curve.size() > 2 && best.speedup > 1) {
        found[0].text += fmt::format(" It is fastest on {}, {}.", threads_of(best), gain);
    }
    return found;
}

std::vector<Finding> precision_findings(const std::vector<Point>& curve) {
    std::vector<std::string> gains;
    for (std::size_t i = 1; i < curve.size() && curve[i].threads == curve[0].threads; ++i) {
        gains.push_back(
            fmt::format("{} times in {}", figure(curve[i].speedup), curve[i].precision));
    }
    if (gains.empty()) {
        return {};
    }
    return {{.factor = "precision",
             .text = fmt::format("Against {}, its speed is {}.", curve[0].precision,
                                 list_in_words(gains))}};
}

/// In the spelling of Cpus::instructions.
std::string instructions_used(const Report& report) {
    const std::string level = report.fact("aten_kernels");
    return level == "AVX512"                         ? "AVX-512"
           : level == "DEFAULT" || level == "NO AVX" ? "baseline"
                                                     : level;
}

std::string cores_in_words(const Cpus& cpus) {
    return fmt::format(
        "The run could use {}{}, {}.",
        cpus.usable < cpus.total ? fmt::format("{} of the machine's ", cpus.usable) : "",
        count_of(cpus.total, "CPU"),
        cpus.cores < cpus.usable ? "as hyperthreads of " + count_of(cpus.cores, "core")
                                 : "each a core of its own as far as the system tells");
}

std::string kernels_in_words(const Report& report) {
    const std::string used = instructions_used(report);
    const std::string blas = report.fact("blas");
    std::vector<std::string> parts;
    if (!used.empty()) {
        const std::string& widest = report.cpus.instructions;
        const bool narrower =
            (widest == "AVX-512" && used != widest) || (widest == "AVX2" && used == "baseline");
        parts.push_back(fmt::format("PyTorch computes with {} instructions{}.", used,
                                    narrower ? ", although the CPU has the wider " + widest : ""));
    }
    if (!blas.empty()) {
        parts.push_back(fmt::format("Its BLAS, which multiplies matrices, is {}.", blas));
    }
    if (report.mode == "strict") {
        parts.push_back(
            fmt::format("Strict numerics chose these kernels for equal results, not for "
                        "speed{}.",
                        blas.starts_with("MKL") ? ", and holds MKL to its oldest" : ""));
    }
    return join(parts, " ");
}

std::string bandwidth_in_words(const std::vector<Bandwidth>& memory) {
    const Bandwidth& first = memory.front();
    const Bandwidth& best = *std::ranges::max_element(memory, {}, &Bandwidth::bytes_per_second);
    return fmt::format("Memory delivers {}/s to {}{}.", gigabytes(first.bytes_per_second),
                       count_of(first.threads, "thread"),
                       &best == &first
                           ? (memory.size() > 1 ? ", and no more to several" : "")
                           : fmt::format(", and at most {}/s, to {}",
                                         gigabytes(best.bytes_per_second), best.threads));
}

/// Against the machine that is fastest at this report's first point.
std::string slower_in_words(const Report& report, const std::vector<NamedReport>& all) {
    const Point& own = report.points.front();
    if (is_disturbed(own, report.cpus)) {
        return "";
    }
    const NamedReport* fastest = nullptr;
    double gain = 1.15; // less is within what two runs differ by
    for (const NamedReport& named : all) {
        const Report& other = named.report;
        for (const Point& point : other.curve(own.workload)) {
            if (other.fact("device") == "cpu" && other.arguments == report.arguments &&
                other.script_digest == report.script_digest && point.threads == own.threads &&
                own.seconds / point.seconds > gain) {
                gain = own.seconds / point.seconds;
                fastest = &named;
            }
        }
    }
    if (fastest == nullptr) {
        return "";
    }
    const Report& other = fastest->report;
    std::vector<std::string> differences;
    const auto note = [&](std::string_view what, const std::string& here,
                          const std::string& there) {
        if (here != there && !here.empty() && !there.empty()) {
            differences.push_back(fmt::format("{} ({} against {})", what, here, there));
        }
    };
    note("instructions", instructions_used(report), instructions_used(other));
    note("BLAS", report.fact("blas"), other.fact("blas"));
    note("numerics", report.mode, other.mode);
    note("torch", report.fact("torch"), other.fact("torch"));
    if (report.hardware() != other.hardware()) {
        differences.emplace_back("the CPU's model");
    }
    return fmt::format("On {}, {} takes {} times as long here as on {}. {}", threads_of(own),
                       own.workload, figure(gain), fastest->name,
                       differences.empty()
                           ? "They have the same CPU, instructions and BLAS."
                           : fmt::format("They differ in {}.", list_in_words(differences)));
}

std::vector<Finding> machine_findings(const Report& report, const std::vector<NamedReport>& all) {
    std::vector<Finding> found;
    if (was_busy(report)) {
        found.push_back(
            {.factor = "busy",
             .text = fmt::format("Other programs took up to {:.1f} of {}, so the times and "
                                 "speed-ups are in doubt. Measure again on an idle machine.",
                                 std::ranges::max(report.points, {}, &Point::other_cpus).other_cpus,
                                 count_of(report.cpus.allowed, "CPU"))});
    }
    if (!report.memory.empty()) {
        found.push_back({.factor = "cores", .text = cores_in_words(report.cpus)});
        found.push_back({.factor = "bandwidth", .text = bandwidth_in_words(report.memory)});
    }
    if (report.fact("device") == "cpu") {
        found.push_back({.factor = "kernels", .text = kernels_in_words(report)});
        found.push_back({.factor = "slower", .text = slower_in_words(report, all)});
    }
    std::erase_if(found, [](const Finding& finding) { return finding.text.empty(); });
    return found;
}

} // namespace

std::vector<Finding> findings_of(const Report& report, const std::vector<NamedReport>& all) {
    std::vector<Finding> found = machine_findings(report, all);
    for (const std::string& workload : report.workloads()) {
        const std::vector<Point> curve = report.curve(workload);
        for (Finding& finding :
             report.is_by_threads() ? curve_findings(report, curve) : precision_findings(curve)) {
            finding.workload = workload;
            found.push_back(std::move(finding));
        }
    }
    return found;
}

bool was_busy(const Report& report) {
    return std::ranges::any_of(
        report.points, [&report](const Point& point) { return is_disturbed(point, report.cpus); });
}

std::string figure(double value) {
    return fmt::format("{:.{}f}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0);
}

} // namespace lockstep::speed
