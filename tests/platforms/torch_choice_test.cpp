#include "platforms/torch_choice.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <set>

using namespace lockstep;
using Catch::Matchers::ContainsSubstring;

namespace {

constexpr Platform x86 = Platform::linux_64;
constexpr Platform arm = Platform::linux_aarch64;
constexpr Platform power = Platform::linux_ppc64le;

TargetFacts plain(Platform platform, unsigned glibc = 28) {
    return {.platform = platform, .glibc = Level{2, glibc}};
}

TargetFacts nvidia(Platform platform, Level cuda, std::vector<Level> gpu, unsigned glibc = 28) {
    return {.platform = platform, .glibc = Level{2, glibc}, .cuda = cuda, .gpu = std::move(gpu)};
}

TargetFacts amd(Level rocm) {
    return {.glibc = Level{2, 28}, .rocm = rocm};
}

struct Case {
    const char* name;
    TargetFacts facts;
    unsigned release;
    const char* setting;
    const char* source;
    const char* backend;
    const char* reason;
};

} // namespace

TEST_CASE("each target gets its build of torch, or the reason for none", "[torch]") {
    const std::vector<Case> cases{
        {"CPU", plain(x86), 10, "auto", "pytorch-cpu", "cpu", "no GPU"},
        {"CPU, unknown release", plain(x86), 90, "auto", "pytorch-cpu", "cpu", "no GPU"},
        {"CentOS 7", plain(x86, 17), 10, "auto", "conda", "conda", "need glibc 2.28"},
        {"CentOS 7, old release", plain(x86, 17), 6, "auto", "pytorch-cpu", "cpu", "no GPU"},
        {"CentOS 7, GPU", nvidia(x86, {12, 4}, {}, 17), 10, "auto", "conda", "conda", "glibc"},
        {"A100", nvidia(x86, {12, 8}, {{8, 0}}), 10, "auto", "pypi", "cu128", "CUDA 12.8"},
        {"L40S", nvidia(x86, {12, 9}, {{8, 9}}), 10, "auto", "pypi", "cu128", "8.9"},
        {"H100", nvidia(x86, {13, 1}, {{9, 0}}), 10, "auto", "pytorch-cu130", "cu130", "newest"},
        {"V100, CUDA 13", nvidia(x86, {13, 0}, {{7, 0}}), 10, "auto", "pypi", "cu128",
         "`cu130` has no code"},
        {"V100, next release", nvidia(x86, {13, 0}, {{7, 0}}), 11, "auto", "pytorch-cu126", "cu126",
         "`cu128` has no code"},
        {"early CUDA 12", nvidia(x86, {12, 2}, {{8, 0}}), 10, "auto", "pytorch-cu126", "cu126",
         "major version"},
        {"B200, early driver", nvidia(x86, {12, 6}, {{10, 0}}), 10, "auto", "pypi", "cu128",
         "major version"},
        {"P100 and B200", nvidia(x86, {13, 0}, {{6, 0}, {10, 0}}), 10, "auto", "", "",
         "no build runs"},
        {"a future GPU", nvidia(x86, {13, 0}, {{13, 0}}), 10, "auto", "pytorch-cu130", "cu130",
         "13.0"},
        {"driver too old", nvidia(x86, {11, 8}, {{7, 0}}), 10, "auto", "", "",
         "driver for CUDA 12"},
        {"old driver, old release", nvidia(x86, {11, 4}, {}), 7, "auto", "pytorch-cu118", "cu118",
         "11.4"},
        {"GH200", nvidia(arm, {12, 8}, {{9, 0}}), 10, "auto", "pytorch-cu128", "cu128", "9.0"},
        {"GH200, CUDA 13", nvidia(arm, {13, 0}, {{9, 0}}), 10, "auto", "pytorch-cu130", "cu130",
         "9.0"},
        {"GH200, next release", nvidia(arm, {13, 0}, {{9, 0}}), 11, "auto", "pypi", "cu130",
         "PyPI"},
        {"unknown release", nvidia(x86, {13, 0}, {}), 90, "auto", "", "", "missing from"},
        {"ROCm", amd({7, 0}), 10, "auto", "pytorch-rocm7.0", "rocm7.0", "ROCm 7.0"},
        {"newer ROCm", amd({7, 2}), 10, "auto", "pytorch-rocm7.1", "rocm7.1", "nearest"},
        {"ROCm 6.4 driver", amd({6, 4}), 10, "auto", "pytorch-rocm7.0", "rocm7.0", "AMD supports"},
        {"ROCm 6.3 driver", amd({6, 3}), 10, "auto", "pytorch-rocm7.0", "rocm7.0", "nearest"},
        {"ROCm 6.3, next release", amd({6, 3}), 11, "auto", "", "", "runs 6.0 to 7.0"},
        {"old ROCm", amd({6, 1}), 10, "auto", "", "", "ROCm 7.0 and 7.1"},
        {"old ROCm, named", amd({6, 1}), 10, "rocm7.1", "", "", "too new"},
        {"the older of two", amd({6, 3}), 9, "auto", "pytorch-rocm6.3", "rocm6.3", "the one"},
        {"ROCm 7.1, 2.13", amd({7, 1}), 13, "auto", "pytorch-rocm7.1", "rocm7.1", "the one"},
        {"ROCm 7.2, 2.14", amd({7, 2}), 14, "auto", "pytorch-rocm7.2", "rocm7.2", "the one"},
        {"ROCm 7, old release", amd({7, 1}), 8, "auto", "pytorch-rocm6.4", "rocm6.4", "nearest"},
        {"a future ROCm", amd({10, 3}), 14, "auto", "pytorch-rocm7.14", "rocm7.14", "nearest"},
        {"Power", plain(power, 34), 10, "auto", "ibm-power", "ibm-power", "IBM"},
        {"Power, EL8", plain(power), 10, "auto", "conda", "conda", "glibc 2.34"},
        {"Power, GPU", nvidia(power, {12, 2}, {}, 34), 1, "auto", "conda", "conda", "GPU"},
        {"Power, cpu", nvidia(power, {12, 2}, {}, 34), 10, "cpu", "ibm-power", "ibm-power", "asks"},
        {"GH200, pypi", nvidia(arm, {12, 8}, {}), 10, "pypi", "", "", "cannot use a GPU"},
        {"V100, pypi", nvidia(x86, {13, 0}, {{7, 0}}), 11, "pypi", "", "", "no code"},
        {"GPU, cpu", nvidia(x86, {12, 8}, {}), 10, "cpu", "pytorch-cpu", "cpu", "will not use"},
        {"CentOS 7, cpu", plain(x86, 17), 10, "cpu", "", "", "glibc 2.28"},
        {"ROCm, CUDA", amd({7, 1}), 10, "cu128", "", "", "AMD"},
    };
    const TorchTable table;
    for (const Case& row : cases) {
        CAPTURE(row.name);
        const TorchChoice choice = choose_torch(table, row.facts, {2, row.release}, row.setting);
        CHECK(choice.source == row.source);
        CHECK(choice.backend == row.backend);
        CHECK_THAT(choice.reason, ContainsSubstring(row.reason));
    }
}

TEST_CASE("a manifest's row replaces the built-in one", "[torch]") {
    const TorchTable table(
        {{.release = {2, 10}, .variant = "cu130", .gpu = {{8, 0}}, .on_pypi = true}});
    CHECK(choose_torch(table, nvidia(x86, {13, 0}, {{8, 0}}), {2, 10}, "auto").source == "pypi");
    CHECK(choose_torch(table, nvidia(x86, {13, 0}, {{9, 0}}), {2, 10}, "auto").source ==
          "pytorch-cu128");
}

TEST_CASE("the built-in table has no twin rows, and every CUDA row has capabilities", "[torch]") {
    const TorchTable table;
    for (const Level release : table.releases()) {
        for (const Platform platform : {x86, arm, power, Platform::win_64, Platform::osx_arm64}) {
            CAPTURE(release.str(), to_string(platform));
            std::set<std::string> variants;
            int on_pypi = 0;
            for (const TorchBuild* build : table.builds(release, platform)) {
                CHECK(variants.insert(build->variant).second);
                CHECK(build->gpu.empty() != build->variant.starts_with("cu"));
                on_pypi += build->on_pypi ? 1 : 0;
            }
            CHECK(on_pypi == (platform == power ? 0 : 1));
        }
    }
}
