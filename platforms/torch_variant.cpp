#include "platforms/torch_variant.hpp"

#include "base/text.hpp"
#include "platforms/torch_choice.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// The digits that the text starts with, and up to two more numbers after dots.
std::vector<std::string_view> leading_numbers(std::string_view text) {
    std::vector<std::string_view> numbers;
    while (numbers.size() < 3 && !text.empty() && is_digit(text[0])) {
        numbers.push_back(text.substr(0, text.find_first_not_of("0123456789")));
        text.remove_prefix(numbers.back().size());
        if (!text.starts_with('.')) {
            break;
        }
        text.remove_prefix(1);
    }
    return numbers;
}

unsigned small_number(std::string_view digits) {
    return digits.size() <= 4 ? static_cast<unsigned>(parse_unsigned(digits).value_or(0)) : 0;
}

std::string cuda_variant(Level version) {
    return fmt::format("cu{}{}", version.major, version.minor);
}

/// `word` is a run of letters, and `numbers` follow it.
std::string labelled_variant(std::string_view word, const std::vector<std::string_view>& numbers) {
    if (word == "cpu" || word == "xpu") {
        return std::string(word);
    }
    if (numbers.empty()) {
        return "";
    }
    if (word == "rocm") {
        return numbers.size() > 1 ? fmt::format("rocm{}.{}", numbers[0], numbers[1]) : "rocm";
    }
    if (word != "cu" && word != "cuda") {
        return "";
    }
    return numbers.size() > 1 && numbers[0].size() <= 2
               ? cuda_variant({small_number(numbers[0]), small_number(numbers[1])})
               : fmt::format("cu{}", numbers[0].substr(0, 3));
}

/// Without dots, PyG's `pt210` is 2.10. `torch210` is that for some and 2.1.0 for others, so the
/// variant has to tell.
std::optional<Level> labelled_release(std::string_view word,
                                      const std::vector<std::string_view>& numbers,
                                      std::string_view variant) {
    const std::string_view digits = numbers[0];
    const unsigned major = small_number(digits.substr(0, 1));
    if (major == 0 || digits.size() > 4) {
        return std::nullopt;
    }
    if (digits.size() == 1) {
        return numbers.size() > 1 ? std::optional(Level{major, small_number(numbers[1])})
                                  : std::nullopt;
    }
    const Level longer{major, small_number(digits.substr(1, 2))};
    if (digits.size() != 3 || word == "pt") {
        return longer;
    }
    const Level shorter{major, small_number(digits.substr(1, 1))};
    const TorchTable table;
    const auto exists = [&](Level release) {
        return std::ranges::any_of(table.builds(release, Platform::linux_64), [&](auto* build) {
            return is_same_variant(build->variant, variant);
        });
    };
    if (exists(longer) == exists(shorter)) {
        return std::nullopt;
    }
    return exists(longer) ? longer : shorter;
}

/// The major version of CUDA or ROCm, and the minor one if the variant has it.
std::vector<unsigned> toolkit_numbers(std::string_view variant) {
    const auto toolkit = toolkit_of(variant);
    if (!toolkit) {
        return {};
    }
    // There was no CUDA 1.2 for torch, so `cu12` is any 12.
    return toolkit->major == 1 ? std::vector{10 + toolkit->minor}
                               : std::vector{toolkit->major, toolkit->minor};
}

} // namespace

BuildLabel BuildLabel::read(std::string_view text) {
    BuildLabel label;
    std::string_view torch_word;
    std::vector<std::string_view> torch_numbers;
    while (!text.empty()) {
        const std::string_view word = device_of(text);
        text.remove_prefix(std::max<std::size_t>(word.size(), 1));
        if (word.empty()) {
            continue;
        }
        const auto numbers = leading_numbers(text);
        if (label.variant.empty()) {
            label.variant = labelled_variant(word, numbers);
        }
        if ((word == "pt" || word.ends_with("torch")) && !numbers.empty()) {
            torch_word = word;
            torch_numbers = numbers;
        }
        label.or_later = label.or_later || word == "andhigher";
    }
    if (!torch_numbers.empty()) {
        label.torch = labelled_release(torch_word, torch_numbers, label.variant);
    }
    return label;
}

bool is_variant(std::string_view text) {
    return text == "cpu" || text == "xpu" ||
           (toolkit_of(text) && text.find_first_not_of("0123456789.", device_of(text).size()) ==
                                    std::string_view::npos);
}

std::string_view device_of(std::string_view variant) {
    const auto letters = std::ranges::find_if_not(variant, is_letter) - variant.begin();
    return variant.substr(0, static_cast<std::size_t>(letters));
}

std::optional<Level> toolkit_of(std::string_view variant) {
    const std::string_view device = device_of(variant);
    return device == "cu" || device == "rocm"
               ? leading_toolkit_version(variant.substr(device.size()))
               : std::nullopt;
}

bool is_same_variant(std::string_view one, std::string_view other) {
    std::vector<unsigned> ours = toolkit_numbers(one);
    std::vector<unsigned> theirs = toolkit_numbers(other);
    ours.resize(std::min(ours.size(), theirs.size()));
    theirs.resize(ours.size());
    return device_of(one) == device_of(other) && ours == theirs;
}

std::string_view device_for(const TargetFacts& facts) {
    if (facts.cuda) {
        return "cu";
    }
    return facts.rocm ? "rocm" : "cpu";
}

std::string variant_for(const TargetFacts& facts) {
    if (facts.cuda) {
        return cuda_variant(*facts.cuda);
    }
    return facts.rocm ? "rocm" + facts.rocm->str() : "cpu";
}

std::string variant_required_by(const std::vector<pypi::Requirement>& requirements) {
    for (const pypi::Requirement& requirement : requirements) {
        const std::string& name = requirement.name;
        // NVIDIA's other libraries have versions of their own.
        const bool is_cuda = name == "cuda-toolkit" || name.starts_with("nvidia-cuda-runtime") ||
                             name.starts_with("nvidia-cuda-nvrtc");
        for (const pypi::Specifier& clause : requirement.specifiers.clauses()) {
            using enum pypi::Specifier::Operator;
            if (is_cuda && clause.version.release_size() > 1 &&
                (clause.op == equal || clause.op == compatible || clause.op == greater_equal)) {
                return cuda_variant({static_cast<unsigned>(clause.version.number(0)),
                                     static_cast<unsigned>(clause.version.number(1))});
            }
        }
    }
    return "";
}

std::optional<Level> leading_toolkit_version(std::string_view text) {
    const auto parts = split(text.substr(0, text.find_first_not_of("0123456789.")), '.');
    const auto first = parse_unsigned(parts[0]);
    if (!first || *first >= 10000) {
        return std::nullopt;
    }
    const auto number = static_cast<unsigned>(*first);
    if (parts.size() == 1) {
        return number < 10 ? Level{number, 0} : Level{number / 10, number % 10};
    }
    return Level{number, static_cast<unsigned>(parse_unsigned(parts[1]).value_or(0))};
}

} // namespace lockstep
