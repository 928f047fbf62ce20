#include "base/document/toml_value.hpp"
#include "base/io/files.hpp"
#include "base/text.hpp"
#include "platforms/acceptance.hpp"
#include "platforms/probe/accelerators.hpp"
#include "platforms/torch_builds.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>

using namespace lockstep;

namespace {

using Text = std::string;

TargetFacts facts_of(const Text& platform, const Text& system) {
    TargetFacts facts{.platform = parse_platform(platform)};
    if (!system.empty()) {
        (is_linux(facts.platform) ? facts.glibc : facts.macos) = Level::parse(system);
    }
    return facts;
}

void put(const fs::path& file, std::string_view text) {
    make_directories(file.parent_path());
    write_file_atomically(file, text);
}

} // namespace

TEST_CASE("tags come in pip's order", "[tags]") {
    // Each row: a target, some of its tags from best to worst, and tags that it refuses.
    const auto [platform, system, python, ordered,
                refused] = GENERATE(table<Text, Text, Text, Text, Text>({
        {"linux-64", "2.28", "3.12",
         "cp312-cp312-manylinux_2_28_x86_64 cp312-cp312-manylinux_2_17_x86_64 "
         "cp312-cp312-manylinux2014_x86_64 cp312-cp312-manylinux1_x86_64 "
         "cp312-abi3-manylinux_2_28_x86_64 cp312-none-linux_x86_64 cp32-abi3-linux_x86_64 "
         "py3-none-manylinux2010_x86_64 cp312-none-any py312-none-any py3-none-any py30-none-any",
         "cp312-cp312-manylinux_2_29_x86_64 cp313-abi3-linux_x86_64 py2-none-any "
         "cp312-cp312-musllinux_1_2_x86_64 cp311-none-any"},
        {"linux-aarch64", "2.17", "3.7", "cp37-cp37m-manylinux2014_aarch64 py3-none-any",
         "cp37-cp37m-manylinux_2_16_aarch64 cp37-cp37m-manylinux1_aarch64"},
        {"linux-ppc64le", "2.34", "3.13t", "cp313-cp313t-manylinux_2_34_ppc64le py3-none-any",
         "cp313-cp313-linux_ppc64le cp313-abi3-linux_ppc64le cp39-abi3-linux_ppc64le"},
        {"osx-arm64", "14.5", "3.12",
         "cp312-cp312-macosx_14_0_arm64 cp312-cp312-macosx_11_0_universal2 "
         "cp312-cp312-macosx_10_9_universal2 cp312-none-macosx_11_0_arm64",
         "cp312-cp312-macosx_14_5_arm64 cp312-cp312-macosx_10_9_arm64"},
        {"osx-64", "10.15", "3.9", "cp39-cp39-macosx_10_15_x86_64 cp39-cp39-macosx_10_6_intel",
         "cp39-cp39-macosx_11_0_x86_64"},
        {"win-64", "", "3.12", "cp312-cp312-win_amd64 py3-none-win_amd64 py3-none-any",
         "cp312-cp312-win32"},
    }));
    const bool free_threaded = python.ends_with('t');
    const auto tags = accepted_tags(facts_of(platform, system),
                                    {Level::parse(replace_all(python, "t", "")), free_threaded});
    auto place = tags.begin();
    for (const std::string_view tag : split_words(ordered)) {
        CAPTURE(tag);
        place = std::find(place, tags.end(), tag);
        REQUIRE(place != tags.end());
    }
    for (const std::string_view tag : split_words(refused)) {
        CAPTURE(tag);
        CHECK(std::count(tags.begin(), tags.end(), tag) == 0);
    }
}

TEST_CASE("markers see the target", "[markers]") {
    const auto [platform, python, words] = GENERATE(table<Text, Text, Text>({
        {"linux-ppc64le", "3.12", "posix linux Linux ppc64le 3.12 3.12.0"},
        {"osx-arm64", "3.14.0rc1", "posix darwin Darwin arm64 3.14 3.14.0rc1"},
        {"win-64", "3.9.18", "nt win32 Windows AMD64 3.9 3.9.18"},
    }));
    const auto e = marker_environment(facts_of(platform, ""), pypi::Version::parse(python));
    CHECK(join({e.os_name, e.sys_platform, e.platform_system, e.platform_machine, e.python_version,
                e.python_full_version},
               " ") == words);
}

TEST_CASE("virtual packages follow the facts", "[virtual]") {
    const auto listed = [](const TargetFacts& facts) {
        std::vector<Text> specs;
        for (const conda::Record& record : virtual_packages(facts)) {
            specs.push_back(record.name + "=" + record.version.str() + "=" + record.build);
        }
        return join(specs, " ");
    };
    CHECK(listed({.glibc = Level{2, 17}, .cpu = "x86_64_v3", .cuda = Level{12, 8}}) ==
          "__archspec=1=x86_64_v3 __cuda=12.8=0 __glibc=2.17=0 __linux=3.10=0 __unix=0=0");
    CHECK(listed(facts_of("osx-arm64", "14")) == "__archspec=1=m1 __osx=14.0=0 __unix=0=0");
    CHECK(listed(facts_of("win-64", "")) == "__archspec=1=x86_64 __win=10.0=0");
}

TEST_CASE("a row of torch builds stands for each combination", "[torch-builds]") {
    const auto table = TomlValue::parse("[[torch-builds]]\nrelease = [2.9, 2.10]\n"
                                        "variant = 'cu128'\nplatform = 'linux-64'\n"
                                        "glibc = 2.28\ngpu = [8.0, 7.0]\non-pypi = true",
                                        "table");
    const auto builds = read_torch_builds(table.items.at(0));
    REQUIRE(builds.size() == 2);
    CHECK(builds[1] == TorchBuild{.release = {2, 10},
                                  .variant = "cu128",
                                  .glibc = Level{2, 28},
                                  .gpu = {{7, 0}, {8, 0}},
                                  .on_pypi = true});
}

TEST_CASE("ROCm is a fact only where there is a device too", "[probe]") {
    const TemporaryDirectory root;
    const fs::path nodes = root.path() / "sys/class/kfd/kfd/topology/nodes";
    const auto rocm = [&](const Variables& variables) {
        return Accelerators{.rocm = find_rocm(variables, root.path())}.added_to({}).rocm;
    };
    put(root.path() / "opt/rocm/.info/version", "6.4.1-83\n");
    put(root.path() / "module/.info/version", "7.1.0\n");
    put(nodes / "0/properties", "cpu_cores_count 64\ngfx_target_version 0\n");
    CHECK_FALSE(rocm({}));
    put(nodes / "1/properties", "cpu_cores_count 0\ngfx_target_version 90010\n");
    CHECK(rocm({}) == Level{6, 4});
    CHECK(rocm({{"ROCM_PATH", root.path() / "module"}}) == Level{7, 1});
    CHECK(find_rocm({}, root.path()).gpus == std::vector<Text>{"gfx90a"});
}

TEST_CASE("an AMD GPU without ROCm is unusable, unless it is a laptop's graphics", "[probe]") {
    const auto is_unusable = [](const Rocm& rocm) {
        return Accelerators{.rocm = rocm}.unusable_gpu().has_value();
    };
    CHECK(is_unusable({.gpus = {"gfx1036", "gfx1100"}}));
    CHECK_FALSE(is_unusable({.gpus = {"gfx90c"}}));
    CHECK_FALSE(is_unusable({.version = Level{6, 4}, .gpus = {"gfx90a"}}));
}

TEST_CASE("an NVIDIA card is seen without its driver", "[probe]") {
    const TemporaryDirectory root;
    const auto with_device = [&](const Text& address, const Text& vendor, const Text& kind) {
        put(root.path() / "sys/bus/pci/devices" / address / "vendor", vendor + "\n");
        put(root.path() / "sys/bus/pci/devices" / address / "class", kind + "\n");
        return has_nvidia_card(root.path());
    };
    CHECK_FALSE(with_device("0000:01:00.0", "0x1a03", "0x030000"));
    CHECK_FALSE(with_device("0000:02:00.0", "0x10de", "0x060400"));
    CHECK(with_device("0000:03:00.0", "0x10de", "0x030200"));
}

TEST_CASE("IPU cards and SDK versions are recognised", "[probe]") {
    const TemporaryDirectory root;
    for (const char* device : {"ipu0", "ipu0_ex", "ipu1", "ipu-psys0"}) {
        put(root.path() / "dev" / device, "");
    }
    CHECK(find_poplar({}, root.path()).ipus == "2 devices");
    CHECK(poplar_version_in("poplar_sdk-rhel_8-3.4.0+1507-69d9d03fd8") == "3.4.0");
    CHECK(poplar_version_in("poplar_sdk-ubuntu_20_04-3.3.0-208993bbb7.tar.gz") == "3.3.0");
    CHECK(poplar_version_in("popart-ubuntu_20_04-3.3.0+7857-b67b751185").empty());
}
