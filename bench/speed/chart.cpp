#include "bench/speed/chart.hpp"

#include "base/lists.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <fmt/format.h>
#include <map>

namespace lockstep::speed {
namespace {

// Each stands out from a light and from a dark ground. Their counts share no factor, so that 35
// lines all differ.
constexpr std::array colours{"#2f7fd6", "#d9660b", "#149a6e", "#c653a0",
                             "#9b8419", "#8468e0", "#dc4545"};
constexpr std::array markers{"m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0z", "m-3.5-3.5h7v7h-7z",
                             "m0-5l4.5 8.5h-9z", "m0-5l5 5l-5 5l-5-5z", "m0 5l4.5-8.5h-9z"};

// The plot's edges, in a drawing of 360 by 260.
constexpr double plot_left = 46;
constexpr double plot_right = 344;
constexpr double plot_top = 24;
constexpr double plot_bottom = 220;

struct Axis {
    double least;
    double most;
    double start; ///< the place of `least`
    double end;

    double place(double value) const {
        return std::lerp(start, end,
                         most > least ? std::log(value / least) / std::log(most / least) : 0.5);
    }
};

std::string coordinate(double place) {
    return fmt::format("{:.1f}", place);
}

Html stroke(const std::string& path, const std::string& style) {
    return Html::element("path", {{"d", path}, {"style", "fill:none;" + style}}, "");
}

Html caption(double x, double y, const std::string& anchor, std::string_view text) {
    return Html::element(
        "text", {{"x", coordinate(x)}, {"y", coordinate(y)}, {"text-anchor", anchor}}, text);
}

Html line_of(const std::string& path, std::size_t look) {
    return stroke(path, fmt::format("stroke:{};stroke-width:2", colours.at(look % colours.size())));
}

Html marker_at(double x, double y, std::size_t look, const Html& content) {
    return Html::element(
        "path",
        {{"d", fmt::format("M{:.1f} {:.1f}{}", x, y, markers.at(look % markers.size()))},
         {"fill", colours.at(look % colours.size())}},
        content);
}

/// Round numbers, of which the first and the last enclose the values.
std::vector<double> value_ticks(double least, double most, bool like_threads) {
    const double span = most / least;
    const double base = like_threads && span >= 4 ? 2 : 10;
    const std::vector<double> steps = base == 2 || span > 500 ? std::vector<double>{1}
                                      : span > 8
                                          ? std::vector<double>{1, 2, 5}
                                          : std::vector<double>{1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8};
    std::vector<double> ticks;
    for (auto power = static_cast<int>(std::floor(std::log(least) / std::log(base))) - 1;;
         ++power) {
        for (const double step : steps) {
            const double tick = step * std::pow(base, power);
            if (tick <= least) {
                ticks.clear();
            }
            ticks.push_back(tick);
            if (tick >= most && ticks.size() > 1) {
                return ticks;
            }
        }
    }
}

/// Labels the numbers of threads that were timed, the largest first, as far as there is room.
Html thread_labels(const std::vector<double>& counts, const Axis& across) {
    std::vector<double> order{counts.back(), counts.front()};
    for (const bool doubled : {true, false}) {
        for (const double count : counts) {
            if (doubled == (std::exp2(std::round(std::log2(count))) == count)) {
                order.push_back(count);
            }
        }
    }
    Html html;
    std::vector<double> taken;
    for (const double count : order) {
        const double x = across.place(count);
        if (std::ranges::none_of(taken, [x](double other) { return std::abs(x - other) < 24; })) {
            taken.push_back(x);
            html += stroke(fmt::format("M{:.1f} {}V{}", x, plot_top, plot_bottom),
                           "stroke:var(--rule)") +
                    caption(x, plot_bottom + 17, "middle", fmt::format("{:.0f}", count));
        }
    }
    return html;
}

Html plotted(const ChartLine& line, const std::string& unit, const Axis& across, const Axis& up) {
    std::string path;
    Html marks;
    for (const auto& [threads, value] : line.points) {
        const double x = across.place(threads);
        const double y = up.place(value);
        path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', x, y);
        marks += marker_at(x, y, line.look,
                           Html::element("title", fmt::format("{}, threads: {:.0f}, {}: {:.4g}",
                                                              line.name, threads, unit, value)));
    }
    return line_of(path, line.look) + marks;
}

} // namespace

Html draw(const LineChart& chart) {
    std::vector<double> counts;
    std::vector<double> values;
    std::map<double, double> ideals; // by the fewest threads of a line, the most
    for (const ChartLine& line : chart.lines) {
        append_all(counts, transformed(line.points, &ChartPoint::threads));
        append_all(values, transformed(line.points, &ChartPoint::value));
        if (chart.shows_ideal) {
            const double fewest = line.points.front().threads;
            ideals[fewest] = std::max(ideals[fewest], line.points.back().threads);
            values.push_back(ideals[fewest] / fewest);
        }
    }
    counts = sort_unique(counts);
    const auto [least, most] = std::ranges::minmax(values);
    const std::vector<double> ticks = value_ticks(least, most, chart.shows_ideal);
    const Axis across{counts.front(), counts.back(), plot_left + 8, plot_right};
    const Axis up{ticks.front(), ticks.back(), plot_bottom, plot_top};

    Html html = caption(0, 11, "start", chart.unit) +
                caption((plot_left + plot_right) / 2, 255, "middle", "threads") +
                thread_labels(counts, across);
    for (double below = HUGE_VAL; const double tick : ticks) {
        const double y = up.place(tick);
        if (below - y < 16) {
            continue;
        }
        below = y;
        html +=
            stroke(fmt::format("M{} {:.1f}H{}", plot_left, y, plot_right), "stroke:var(--rule)") +
            caption(plot_left - 4, y + 4, "end", fmt::format("{:.4g}", tick));
    }
    for (const auto& [fewest, largest] : ideals) {
        html += stroke(fmt::format("M{:.1f} {:.1f}L{:.1f} {:.1f}", across.place(fewest),
                                   up.place(1), across.place(largest), up.place(largest / fewest)),
                       "stroke:var(--faint);stroke-dasharray:5 4");
    }
    for (const ChartLine& line : chart.lines) {
        html += plotted(line, chart.unit, across, up);
    }
    return Html::element(
        "svg",
        {{"viewBox", "0 0 360 260"},
         {"role", "img"},
         {"aria-label", chart.title},
         {"style", "display:block;width:100%;max-width:24rem;font-size:13px;fill:var(--faint)"}},
        html);
}

Html key_of(std::size_t look) {
    return Html::element("svg",
                         {{"viewBox", "0 0 28 12"},
                          {"aria-hidden", "true"},
                          {"style", "width:1.9em;height:.8em;margin-right:.3em"}},
                         line_of("M0 6H28", look) + marker_at(14, 6, look, ""));
}

} // namespace lockstep::speed
