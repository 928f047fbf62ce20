#pragma once

#include "base/html.hpp"

namespace lockstep::speed {

struct ChartPoint {
    double threads = 1;
    double value = 1; ///< positive
};

struct ChartLine {
    std::string name;
    std::size_t look = 0; ///< chooses the colour and the marker, which also differ without colour
    std::vector<ChartPoint> points; ///< never empty; by threads
};

struct LineChart {
    std::string title; ///< for those who cannot see it
    std::string unit;  ///< of the values
    std::vector<ChartLine> lines;
    /// Adds the dashed line on which the value grows as the threads do.
    bool shows_ideal = false;
};

/// An SVG drawing with two logarithmic axes, as wide as its place.
Html draw(const LineChart& chart);
/// A line's colour and marker, to stand in text.
Html key_of(std::size_t look);

} // namespace lockstep::speed
