#include "base/text.hpp"
#include "project/lock/folder_metadata.hpp"
#include "project/manifest/starting.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>

namespace lockstep {

TEST_CASE("an answer to init's question chooses files", "[project]") {
    const auto [answer, chosen] = GENERATE(table<std::string, std::string>({
        {"", "a"},
        {"yes", "a"},
        {"n", ""},
        {"3 1", "c a"},
        {"0", "not understood"},
        {"4", "not understood"},
        {"1 perhaps", "not understood"},
    }));
    CAPTURE(answer);
    const auto files = files_meant(answer, {"a", "b", "c"});
    CHECK((files ? join(*files, " ") : "not understood") == chosen);
}

TEST_CASE("a switch's variable is on unless it is empty or says no", "[project]") {
    const auto [value, is_on] = GENERATE(table<std::string, bool>(
        {{"", false}, {"0", false}, {"False", false}, {"OFF", false}, {"1", true}, {"yes", true}}));
    CAPTURE(value);
    Reporter silent;
    CHECK(Session({{"LOCKSTEP_OFFLINE", value}}, silent).offline == is_on);
    CHECK(Session({{"LOCKSTEP_NO_BUILD", value}}, silent).no_build == is_on);
}

TEST_CASE("the option's targets go before the variable's", "[project]") {
    using Words = std::vector<std::string>;
    const auto [named, targets] = GENERATE(table<Words, std::string>({
        {Words{}, "cpu arm"},
        {Words{"gpu"}, "gpu"},
        {Words{"gpu, power,", "ipu"}, "gpu power ipu"},
        {Words{""}, ""},
    }));
    Reporter silent;
    Session session({{"LOCKSTEP_TARGET", "cpu,arm"}}, silent);
    session.named_targets = named;
    CHECK(join(session.targets(), " ") == targets);
}

TEST_CASE("PKG-INFO binds from version 2.2, unless requirements are dynamic", "[project]") {
    const auto [format, more, binds] = GENERATE(table<std::string, std::string, bool>({
        {"2.1", "", false},
        {"2.2", "", true},
        {"2.4", "Dynamic: Summary\n", true},
        {"2.4", "Dynamic: Requires-Dist\n", false},
    }));
    CAPTURE(format, more);
    const StaticMetadata found =
        read_pkg_info("Metadata-Version: " + format + "\nName: fast\nVersion: 1.0\n" + more);
    CHECK(found.name == "fast");
    CHECK(found.metadata.has_value() == binds);
}

TEST_CASE("a project table is static unless the backend has a say", "[project]") {
    const auto [more, is_static] = GENERATE(table<std::string, bool>({
        {"", true},
        {"dependencies = ['numpy>=2']", true},
        {"dynamic = ['version']", true},
        {"dynamic = ['dependencies']", false},
        {"dependencies = ['part @ {root:uri}/part']", false},
        {"[tool.poetry.dependencies]\nnumpy = '^2'", false},
    }));
    CAPTURE(more);
    const StaticMetadata found =
        read_project_table("[project]\nname = 'Fast_Ops'\n" + more + "\n", "pyproject.toml");
    CHECK(found.name == "fast-ops");
    CHECK(found.metadata.has_value() == is_static);
}

} // namespace lockstep
