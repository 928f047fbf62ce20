#include "platforms/torch_choice.hpp"
#include "platforms/torch_companions.hpp"
#include "platforms/torch_variant.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

using namespace lockstep;

TEST_CASE("a label tells the variant and the release of torch", "[torch]") {
    const auto [text, variant, torch] = GENERATE(table<std::string, std::string, std::string>({
        {"", "", ""},
        {"cpu", "cpu", ""},
        {"cpu.cxx11.abi", "cpu", ""},
        {"cu128", "cu128", ""},
        {"rocm6.2.4", "rocm6.2", ""},
        {"pt29cu128", "cu128", "2.9"},
        {"pt210cpu", "cpu", "2.10"},
        {"pt113cu117", "cu117", "1.13"},
        {"pt2.5.1cu121", "cu121", "2.5"},
        {"cu12torch2.8cxx11abitrue", "cu12", "2.8"},
        {"cu128torch2.10", "cu128", "2.10"},
        {"torch250cu121", "cu121", "2.5"},
        {"torch2100cu128", "cu128", "2.10"},
        {"torch210cu121", "cu121", "2.1"},
        {"torch210cu128", "cu128", "2.10"},
        {"torch210cpu", "cpu", ""},
        {"cuda129_mkl_py313_h623d66f_303", "cu129", ""},
        {"py3.11_cuda12.1_cudnn8.9.2_0", "cu121", ""},
        {"opt29.ppc64le2.cudnn9", "", ""},
        {"pt2", "", ""},
    }));
    CAPTURE(text);
    const BuildLabel label = BuildLabel::read(text);
    CHECK(label.variant == variant);
    CHECK((label.torch ? label.torch->str() : "") == torch);
}

TEST_CASE("variants agree as far as both go", "[torch]") {
    const auto [one, other, is_same] = GENERATE(table<std::string, std::string, bool>({
        {"cu128", "cu128", true},
        {"cu12", "cu126", true},
        {"cu12", "cu130", false},
        {"cu126", "cu128", false},
        {"cpu", "cu128", false},
        {"rocm6.2", "rocm6.2.4", true},
        {"rocm7.1", "rocm7.14", false},
    }));
    CAPTURE(one, other);
    CHECK(is_same_variant(one, other) == is_same);
    CHECK(is_same_variant(other, one) == is_same);
}

TEST_CASE("a wheel needs the torch that its label or its project's table names", "[torch]") {
    const auto [project, version, needed] = GENERATE(table<std::string, std::string, std::string>({
        {"torchaudio", "2.10.0", ""},
        {"torchaudio", "2.11.0+cpu", "torch>=2.11"},
        {"torchaudio", "2.12.0.dev20260301", ""},
        {"torchcodec", "0.5", "torch==2.7.*"},
        {"torchcodec", "0.10.0+cu128", "torch==2.10.*"},
        {"torchcodec", "0.99", "torch>=2.11"},
        {"fbgemm-gpu", "1.5.0", "torch==2.10.*"},
        {"torchtext", "0.18.0", "torch==2.3.*"},
        {"torch-scatter", "2.1.2+pt29cu128", "torch==2.9.*"},
        {"sageattention", "2.2.0+cu128torch2.9.0andhigher.post4", "torch>=2.9"},
        {"jaxlib", "0.4.1+cuda11.cudnn86", ""},
    }));
    CAPTURE(project, version);
    const auto requirement = unstated_torch(project, pypi::Version::parse(version));
    CHECK((requirement ? requirement->str() : "") == needed);
}

TEST_CASE("PyPI's build of an unknown release is read from its requirements", "[torch]") {
    const auto [text, platform, variant] = GENERATE(table<std::string, Platform, std::string>({
        {"cuda-toolkit[cublas,cudart]==13.2.1", Platform::linux_64, "cu132"},
        {"cuda-toolkit>=14.0,<15", Platform::linux_aarch64, "cu140"},
        {"nvidia-cuda-runtime-cu12==12.8.90", Platform::linux_64, "cu128"},
        {"nvidia-cudnn-cu13==9.15.1.9", Platform::linux_64, ""},
        {"cuda-bindings==12.9.4", Platform::linux_64, ""},
        {"filelock", Platform::win_64, "cpu"},
    }));
    CAPTURE(text);
    CHECK(pypi_variant(TorchTable(), {2, 90}, platform, {pypi::Requirement::parse(text)}) ==
          variant);
}
