#include "base/lists.hpp"
#include "base/text.hpp"
#include "resolver/resolve.hpp"
#include "tests/support/memory_sources.hpp"

#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>
#include <random>

using namespace lockstep;

namespace {

using RequestTexts = std::vector<std::string>;

/// Ten packages of four versions, each of which needs some of the later ones.
struct RandomShelf {
    static constexpr unsigned packages = 10;

    testing::MemorySources sources;
    std::mt19937 random;
    bool is_conda;
    RequestTexts requests;

    explicit RandomShelf(unsigned seed) : random(seed), is_conda(seed % 2 == 0) {
        sources.add_conda("python", "3.12.0", {});
        for (unsigned package = 0; package < packages; ++package) {
            const std::string name = fmt::format("p{}", package);
            for (const char* version : {"1", "2", "3", "4"}) {
                RequestTexts needs;
                for (unsigned other = package + 1; other < packages; ++other) {
                    if (random() % 100 < 35) {
                        needs.push_back(range_of(other));
                    }
                }
                if (is_conda) {
                    sources.add_conda(name, version, needs);
                } else {
                    sources.add_wheel(name, version, needs);
                }
            }
            if (random() % 2 == 0) {
                requests.push_back(random() % 2 == 0 ? name : range_of(package));
            }
        }
    }

    std::string range_of(unsigned package) {
        const auto version = 2 + random() % 3;
        const char* relation = std::array{"<", ">=", "=="}[random() % 3];
        return fmt::format("p{}{}{}{}", package, is_conda ? " " : "", relation, version);
    }

    Resolution solve(const RequestTexts& texts, bool explain = false) {
        ResolveRequest request{
            .spec = {.name = "cpu", .facts = {.glibc = Level{2, 28}}, .python = "3.12"}};
        request.explain = explain;
        for (const std::string& text : texts) {
            is_conda ? request.spec.requests.conda.push_back(conda::MatchSpec::parse(text))
                     : request.spec.requests.pypi.push_back(pypi::Requirement::parse(text));
        }
        Reporter silent;
        return resolve(request, sources, silent);
    }

    bool fits(const RequestTexts& texts) { return std::holds_alternative<Solution>(solve(texts)); }
};

RequestTexts all_but(RequestTexts texts, const std::string& left_out) {
    REQUIRE(std::erase(texts, left_out) == 1);
    return texts;
}

/// The requests after each alternative of a hint has been followed.
std::vector<RequestTexts> after_following(const std::string& hint, const RequestTexts& requests) {
    std::vector<RequestTexts> results{requests};
    const auto parts = split(hint, '`');
    for (std::size_t i = 1; i < parts.size(); i += 2) {
        if (parts[i - 1].starts_with(", or ")) {
            results.push_back(requests);
        }
        if (parts[i - 1] == " to ") {
            results.back().emplace_back(parts[i]);
        } else {
            results.back() = all_but(results.back(), std::string(parts[i]));
        }
    }
    return results;
}

} // namespace

TEST_CASE("a conflict names no request that it could do without, and its hint works",
          "[resolver]") {
    std::map<std::string, int> seen;
    for (unsigned seed = 0; seed < 150; ++seed) {
        RandomShelf shelf(seed);
        const Resolution resolution = shelf.solve(shelf.requests, true);
        const auto* conflict = std::get_if<Conflict>(&resolution);
        if (conflict == nullptr) {
            continue;
        }
        CAPTURE(seed, shelf.requests, conflict->sentences(), conflict->hint);

        REQUIRE_FALSE(shelf.fits(conflict->requests));
        for (const std::string& named : conflict->requests) {
            REQUIRE(shelf.fits(all_but(conflict->requests, named)));
        }
        for (const std::string& request : shelf.requests) {
            REQUIRE((conflict->requests.size() == 1 || shelf.fits({request})));
        }
        REQUIRE(conflict->sentences().size() <= 9);
        REQUIRE(conflict->hint.starts_with("in lockstep.toml, "));
        for (const RequestTexts& changed : after_following(conflict->hint, shelf.requests)) {
            REQUIRE(shelf.fits(changed));
        }
        ++seen[conflict->hint.ends_with("is enough") ? "several conflicts" : "one conflict"];
        ++seen[conflict->causes.back().starts_with("the other choices") ? "abridged" : "whole"];
    }
    CHECK(seen.size() == 4);
}
