#include "base/io/files.hpp"
#include "base/text.hpp"
#include "lockfiles/manifest/manifest.hpp"
#include "lockfiles/target_choice.hpp"
#include "platforms/probe/host.hpp"
#include "tests/lockfiles/failure.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using namespace lockstep;
using Catch::Matchers::ContainsSubstring;
using testing::failure_of;

namespace {

using Text = std::string;

const Manifest& allocations() {
    static const Manifest manifest = parse_manifest(R"(
platform = "linux-64"
[targets]
old = { glibc = "2.17" }
cpu = {}
v100 = { cuda = "12.2", gpu = ["7.0", "8.0"] }
a100 = { cuda = "12.8", gpu = ["8.0"] }
amd = { rocm = "7.0" }
pop = { pypi = ["poptorch"] }
p9 = { platform = "linux-ppc64le", cpu = "power9" }
p9b = { platform = "linux-ppc64le", cpu = "power9", python = "3.11" }
gh200 = { platform = "linux-aarch64", cuda = "12.8" }
sdk = { platform = "linux-aarch64", ipu = "3.4" }
)",
                                                    "m");
    return manifest;
}

struct Machine {
    /// `facts` are JSON members with ' for ".
    Machine(const Text& platform, const Text& glibc, const Text& facts = "") {
        const Text json = "{'platform': 'linux-" + platform + "', 'glibc': '" + glibc + "'" +
                          (facts.empty() ? "" : ", ") + facts + "}";
        write_file_atomically(folder.path() / "host.json", replace_all(json, "'", "\""));
    }
    TargetChoice choose(const Text& requested = "") const {
        return choose_target(specs_of(allocations()), requested, probe);
    }

    TemporaryDirectory folder;
    HostProbe probe{{{"LOCKSTEP_HOST", folder.path() / "host.json"}}};
};

} // namespace

TEST_CASE("the best fit is chosen", "[targets]") {
    const auto [glibc, facts, name] = GENERATE(table<Text, Text, Text>({
        {"2.17", "", "old"},
        {"2.34", "", "cpu"},
        {"2.17", "'cuda': '13.0', 'gpu': ['8.0']", "old"},
        {"2.28", "'cuda': '13.0', 'gpu': ['8.0']", "a100"},
        {"2.28", "'cuda': '13.0', 'gpu': ['8.6']", "a100"},
        {"2.28", "'cuda': '12.4', 'gpu': ['8.0']", "v100"},
        {"2.28", "'cuda': '13.0', 'gpu': ['7.0']", "v100"},
        {"2.28", "'rocm': '7.1'", "amd"},
        {"2.28", "'rocm': '6.4'", "cpu"},
        {"2.28", "'ipu': '3.4.0'", "pop"},
    }));
    CAPTURE(glibc, facts);
    CHECK(Machine("64", glibc, facts).choose().name == name);
}

TEST_CASE("a GPU that no target fits is mentioned", "[targets]") {
    const TargetChoice choice = Machine("64", "2.28", "'cuda': '13.0', 'gpu': ['9.0']").choose();
    CHECK(choice.name == "cpu");
    CHECK_THAT(choice.reason, ContainsSubstring("`a100` needs a GPU of compute capability 8.0"));
}

TEST_CASE("without one best fit, the error says why", "[targets]") {
    const auto [platform, facts, words] = GENERATE(table<Text, Text, Text>({
        {"ppc64le", "'cpu': 'power10le'", "targets `p9` and `p9b` fit this machine equally well"},
        {"ppc64le", "", "`p9` needs cpu level power9le"},
        {"aarch64", "", "on a login node, pass `--target gh200`"},
        {"aarch64", "'ipu': '3.40.0'", "`sdk` needs Poplar SDK 3.4, and this machine has 3.40.0"},
    }));
    const Machine machine(platform, "2.28", facts);
    CHECK_THAT(failure_of([&] { machine.choose(); }), ContainsSubstring(words));
}

TEST_CASE("a target asked for by name needs no accelerator, but must start", "[targets]") {
    const Machine login("64", "2.28");
    CHECK(login.choose("A100").name == "a100");
    CHECK_THAT(failure_of([&] { login.choose("a10"); }), ContainsSubstring("probe --add a10`"));
    const TargetSpec& gpu = *allocations().find("a100");
    CHECK_THAT(check_installable(gpu, login.probe).at(0), ContainsSubstring("needs an NVIDIA GPU"));
    CHECK_THAT(failure_of([&] { check_installable(gpu, Machine("64", "2.17").probe); }),
               ContainsSubstring("needs glibc 2.28, and this machine has 2.17"));
    CHECK_THAT(failure_of([&] { check_installable(gpu, Machine("aarch64", "2.28").probe); }),
               ContainsSubstring("is for platform linux-64"));
}
