#include "base/html.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "bench/presentation.hpp"
#include "bench/speed/chart.hpp"
#include "bench/speed/comparison.hpp"
#include "bench/speed/measuring.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::speed {
namespace {

Html faint(const Html& text) {
    return Html::element("p", {{"class", "faint"}}, text);
}

/// Three across a screen or a sheet of paper, and one across a telephone.
Html side_by_side(const Html& items) {
    return Html::element(
        "div",
        {{"class", "cards"},
         {"style", "grid-template-columns:repeat(auto-fit,minmax(max(13rem,30%),1fr))"}},
        items);
}

Html kept_together(const Html& content) {
    return Html::element("div", {{"style", "min-width:0;break-inside:avoid"}}, content);
}

std::string summary_of(const Comparison& comparison, const std::string& workload) {
    for (const auto& [name, report] : comparison.reports) {
        if (report.script == workload) {
            return "a whole run of the script";
        }
    }
    const Workload* found = first_where(
        built_in_workloads, [&workload](const Workload& each) { return each.name == workload; });
    return found != nullptr ? std::string(found->summary) : "";
}

std::string setting_of(const Report& report, const Point& point) {
    return report.is_by_threads() ? count_of(point.threads, "thread") : point.precision;
}

Html headlines(const Comparison& comparison) {
    Html cards;
    for (const std::string& workload : comparison.workloads) {
        double least = 0;
        std::string where;
        for (const auto& [name, report] : comparison.reports) {
            for (const Point& point : report.curve(workload)) {
                if (where.empty() || point.seconds < least) {
                    least = point.seconds;
                    where = fmt::format("{} with {}", name, setting_of(report, point));
                }
            }
        }
        cards += kept_together(html_card(
            fmt::format("{}: {}", workload, bench::format_seconds(least)),
            fmt::format("The best time for {}, on {}.", summary_of(comparison, workload), where),
            Tone::neutral));
    }
    std::vector<std::string> cautions = comparison.cautions;
    for (const auto& [name, report] : comparison.reports) {
        if (was_busy(report)) {
            cautions.push_back(
                fmt::format("Other programs kept {} busy, so its times are in doubt.", name));
        }
        if (report.quick) {
            cautions.push_back(
                fmt::format("Each time of {} is of a single run, and so is rough.", name));
        }
    }
    Html html = side_by_side(cards);
    for (const std::string& caution : cautions) {
        html += Html::element("p", html_badge("Caution", Tone::fair) + " " + caution);
    }
    return html;
}

Html legend(const Comparison& comparison) {
    Html keys;
    for (std::size_t look = 0; const auto& [name, report] : comparison.reports) {
        if (report.is_by_threads()) {
            keys +=
                Html::element(
                    "span", {{"style", "display:inline-block;max-width:100%;padding-right:1.2em"}},
                    key_of(look) + name) +
                " ";
        }
        ++look;
    }
    return Html::element("p", keys);
}

/// A chart for each workload, of one member of its points.
Html curves(const Comparison& comparison, double Point::* member, const LineChart& blank) {
    Html charts;
    for (const std::string& workload : comparison.workloads) {
        LineChart chart = blank;
        chart.title = fmt::format("{}: {}", workload, blank.title);
        for (std::size_t look = 0; const auto& [name, report] : comparison.reports) {
            const auto points = transformed(report.curve(workload), [member](const Point& point) {
                return ChartPoint{static_cast<double>(point.threads), point.*member};
            });
            if (report.is_by_threads() && !points.empty()) {
                chart.lines.push_back({name, look, points});
            }
            ++look;
        }
        if (!chart.lines.empty()) {
            charts += kept_together(Html::element("h3", workload) + draw(chart));
        }
    }
    return charts;
}

Html chart_section(const Comparison& comparison, std::string_view heading, std::string_view reading,
                   const Html& charts) {
    return charts.empty()
               ? Html()
               : kept_together(html_section(heading, faint(reading) + legend(comparison) +
                                                         side_by_side(charts)));
}

Html memory_chart(const Comparison& comparison) {
    LineChart chart{.title = "memory bandwidth by threads", .unit = "GB/s"};
    for (std::size_t look = 0; const auto& [name, report] : comparison.reports) {
        const auto points = transformed(report.memory, [](const Bandwidth& each) {
            return ChartPoint{static_cast<double>(each.threads), each.bytes_per_second / 1e9};
        });
        if (!points.empty()) {
            chart.lines.push_back({name, look, points});
        }
        ++look;
    }
    return chart.lines.empty() ? Html() : kept_together(draw(chart));
}

/// A bar for each precision of each GPU, and for each CPU's best.
Html precision_bars(const Comparison& comparison, const std::string& workload) {
    struct Bar {
        std::string label;
        double rate;
        bool is_gpu;
    };
    std::vector<Bar> bars;
    for (const auto& [name, report] : comparison.reports) {
        const std::vector<Point> curve = report.curve(workload);
        for (const Point& point : curve) {
            const bool is_gpu = !report.is_by_threads();
            if (const auto rate = point.gflops();
                rate &&
                (is_gpu ? point.threads == curve[0].threads
                        : &point == &*std::ranges::min_element(curve, {}, &Point::seconds))) {
                bars.push_back(
                    {fmt::format("{}, {}", name, setting_of(report, point)), *rate, is_gpu});
            }
        }
    }
    if (std::ranges::none_of(bars, &Bar::is_gpu)) {
        return {};
    }
    const double fastest = std::ranges::max(bars, {}, &Bar::rate).rate;
    Html rows;
    for (const Bar& bar : bars) {
        const Html drawn =
            Html::element("span",
                          {{"class", bar.is_gpu ? "bar" : "bar second"},
                           {"style", fmt::format("width:{:.1f}%", 100 * bar.rate / fastest)}},
                          "");
        rows += Html::element("span", bar.label) + Html::element("span", drawn) +
                Html::element("span", {{"class", "value"}}, figure(bar.rate));
    }
    return kept_together(
        Html::element("h3", workload) +
        Html::element("div", {{"class", "chart"}, {"style", "grid-template-columns:48% 1fr auto"}},
                      rows));
}

Html precisions(const Comparison& comparison) {
    Html charts;
    for (const std::string& workload : comparison.workloads) {
        charts += precision_bars(comparison, workload);
    }
    return charts.empty()
               ? Html()
               : kept_together(html_section(
                     "GPUs by precision",
                     faint("In GFLOP/s, so longer is faster. Any pale bar is a CPU at its best.") +
                         side_by_side(charts)));
}

Html explanations(const Comparison& comparison) {
    Html html;
    for (std::size_t i = 0; const auto& [name, report] : comparison.reports) {
        Html text = Html::element("h3", (report.is_by_threads() ? key_of(i) : Html()) + name);
        Html items;
        for (const auto& [workload, paragraph] : paragraphs_of(comparison.findings[i++])) {
            if (workload.empty()) {
                text += Html::element("p", paragraph);
            } else {
                items += Html::element("li", Html::element("strong", workload + ". ") + paragraph);
            }
        }
        html += kept_together(text + Html::element("ul", items));
    }
    const bool has_curves = std::ranges::any_of(
        comparison.reports, [](const NamedReport& named) { return named.report.is_by_threads(); });
    return html_section(has_curves ? "Why the curves bend" : "What precision gains", html);
}

/// Long names wrap, so that they do not push the figures off a sheet of paper.
Html wrapping(std::string_view text) {
    return text.size() < 20
               ? Html(text)
               : Html::element("div", {{"style", "min-width:7em;overflow-wrap:anywhere"}}, text);
}

Html measurements(const Comparison& comparison) {
    auto rows = transformed(table_of(comparison), [](const std::vector<std::string>& row) {
        return transformed(row, [](const std::string& cell) {
            return cell.size() < 20 ? Html::element("span", {{"style", "white-space:nowrap"}}, cell)
                                    : wrapping(cell);
        });
    });
    const std::vector<Html> headings = rows.front();
    rows.erase(rows.begin());
    return html_section("Measurements", html_table(headings, rows));
}

Html machines(const Comparison& comparison) {
    std::vector<std::vector<Html>> rows;
    for (const auto& [name, report] : comparison.reports) {
        const Cpus& cpus = report.cpus;
        const auto cell = [](const std::string& first, const std::string& second) {
            return wrapping(first) + Html::element("div", {{"class", "faint"}}, wrapping(second));
        };
        const bool on_cpu = report.fact("device") == "cpu";
        rows.push_back(
            {cell(name, report.fact("host") == name ? "" : report.fact("host")),
             cell(report.hardware(), on_cpu ? cpus.instructions : report.fact("cpu")),
             cell(fmt::format("{} of {}", cpus.usable, cpus.total), count_of(cpus.cores, "core")),
             cell("torch " + report.fact("torch"), report.fact(on_cpu ? "blas" : "gpu_libraries")),
             cell(report.target,
                  fmt::format("{}, {}", report.mode, report.lock_digest.hex().substr(0, 8))),
             cell(report.created.str().substr(0, 10), join(report.launcher, " "))});
    }
    return kept_together(
        html_section("Machines", html_table({"Machine", "Hardware", "Usable CPUs", "Software",
                                             "Target, numerics, lock", "Date, launcher"},
                                            rows)));
}

Html method(const Comparison& comparison) {
    const auto any = [&comparison](const auto& test) {
        return std::ranges::any_of(
            comparison.reports, [&test](const NamedReport& named) { return test(named.report); });
    };
    Html items;
    const auto add = [&items](bool applies, std::string_view text) {
        items += applies ? Html::element("li", Html::prose(text)) : Html();
    };
    add(true, "Measured with `lockstep bench speed`. Each number of threads ran in a new process. "
              "lockstep did not bind threads to cores.");
    add(any([](const Report& report) { return report.script.empty(); }),
        "The workloads compute on random numbers, on CPUs in float32. A training step is the "
        "forward pass, the backward pass and an update by plain SGD. After one run to warm up, "
        "each "
        "ran at least five times and for a second, but no run began after three seconds. The time "
        "is the median, by the wall clock.");
    add(any([](const Report& report) { return !report.script.empty(); }),
        "A script's time is by the wall clock, from Python's start to its end. It is the median of "
        "three runs, but no run began after ten seconds.");
    add(any([](const Report& report) { return !report.is_by_threads(); }),
        "On a GPU, each run waits for the GPU to finish. Training in bfloat16 and float16 uses "
        "`torch.autocast`, and the speed-up is against float32.");
    add(true, "Speed-up is the time on the fewest threads divided by this time. Efficiency is the "
              "speed-up divided by the factor by which the threads grew.");
    add(any([](const Report& report) { return report.script.empty(); }),
        "GFLOP/s is billions of multiplications and additions a second. It counts those of matrix "
        "products, convolutions and attention, as their definitions give them. A workload's memory "
        "traffic is an estimate from its tensors' sizes, and ignores caches.");
    add(any([](const Report& report) { return report.is_by_threads(); }),
        "Memory bandwidth is the best rate of adding one array to another, each of 128 MiB or "
        "more. "
        "A curve bends where twice the threads give less than 1.68 times the speed. The causes are "
        "measurements that fit the bend, and are no proof. The CPU's clock rate and the time that "
        "threads spin waiting for each other were not measured.");
    return kept_together(html_section("Method", Html::element("ul", items)));
}

} // namespace

std::string comparison_page(const Comparison& comparison) {
    const Html times = chart_section(
        comparison, "Time by threads", "Lower is faster. Both axes are logarithmic.",
        curves(comparison, &Point::seconds, {.title = "time by threads", .unit = "seconds"}));
    const Html speedups = chart_section(
        comparison, "Speed-up",
        "Each machine against its own time on the fewest threads. On the dashed line, twice the "
        "threads give twice the speed.",
        curves(comparison, &Point::speedup,
               {.title = "speed-up by threads", .unit = "speed-up", .shows_ideal = true}));
    const Html memory = chart_section(comparison, "Memory bandwidth",
                                      "All cores share the way to memory. Where this line goes "
                                      "flat, more threads get no more data.",
                                      memory_chart(comparison));
    const std::string subtitle =
        fmt::format("{} on {}", list_in_words(comparison.workloads),
                    list_first_in_words(transformed(comparison.reports, &NamedReport::name), 4));
    return html_page(times.empty() ? "Execution time by precision"
                                   : "Execution time by number of cores",
                     subtitle,
                     headlines(comparison) + times + speedups + precisions(comparison) + memory +
                         explanations(comparison) + measurements(comparison) +
                         machines(comparison) + method(comparison));
}

} // namespace lockstep::speed
