#pragma once

#include "base/text.hpp"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <compare>
#include <random>
#include <string>
#include <vector>

namespace lockstep {

/// Checks every pair. Each rung is below the next, and lists equal versions between spaces.
template <typename Version>
void check_ladder(const std::vector<std::string>& rungs) {
    std::vector<std::pair<std::size_t, std::string_view>> steps;
    for (std::size_t height = 0; height < rungs.size(); ++height) {
        for (const auto text : split_words(rungs[height])) {
            steps.emplace_back(height, text);
        }
    }
    for (const auto& low : steps) {
        for (const auto& high : steps) {
            CAPTURE(low.second, high.second);
            const std::weak_ordering expected = low.first <=> high.first;
            REQUIRE(((Version::parse(low.second) <=> Version::parse(high.second)) == expected));
        }
    }
}

/// Joins one choice from each list, `count` times, the same on every run.
inline std::vector<std::string> seeded_texts(const std::vector<std::vector<std::string>>& choices,
                                             std::size_t count) {
    std::mt19937 random(440); // NOLINT(bugprone-random-generator-seed): repeatable on purpose
    std::vector<std::string> texts(count);
    for (std::string& text : texts) {
        for (const auto& options : choices) {
            text += options[random() % options.size()];
        }
    }
    return texts;
}

/// Checks that the order is total and that `str` parses back to an equal version.
template <typename Version>
void check_total_order(const std::vector<std::string>& texts) {
    std::vector<Version> versions;
    versions.reserve(texts.size());
    for (const std::string& text : texts) {
        versions.push_back(Version::parse(text));
    }
    std::stable_sort(versions.begin(), versions.end());
    std::vector<std::string> rungs{versions.front().str()};
    for (std::size_t i = 1; i < versions.size(); ++i) {
        REQUIRE((Version::parse(versions[i].str()) == versions[i]));
        (versions[i] == versions[i - 1] ? rungs.back() : rungs.emplace_back()) +=
            " " + versions[i].str();
    }
    check_ladder<Version>(rungs);
}

} // namespace lockstep
