#include "bench/suite.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::embedded {
std::string_view suite_source();
}

namespace lockstep::bench {
namespace {

constexpr auto workloads = std::to_array<Workload>({
    {"exact-arithmetic", "arithmetic on whole numbers", "whole_pair", "arithmetic",
     "arithmetic_expected"},
    {"exact-sum", "sums of whole numbers", "whole_pair", "totals", "totals_expected"},
    {"exact-matmul", "a 128 × 128 product of whole numbers", "whole_pair", "product",
     "whole_product_expected"},
    {"random-uniform", "seeded `rand`", "template", "uniform", "uniform_expected", "host"},
    {"random-normal", "seeded `randn`", "template", "normal", "normal_expected", "host"},
    {"random-permutation", "seeded `randperm`", "template", "permutation", "permutation_expected",
     "host"},
    {"exp", "`exp` of 65,536 numbers", "signed", "exp", "exp_expected"},
    {"log", "`log` of 65,536 numbers", "positive", "log", "log_expected"},
    {"sqrt", "`sqrt` of 65,536 numbers", "positive", "sqrt", "sqrt_expected"},
    {"tanh", "`tanh` of 65,536 numbers", "signed", "tanh", "tanh_expected"},
    {"gelu", "`gelu` of 65,536 numbers", "signed", "gelu", "gelu_expected"},
    {"sum", "sums of rows, columns and a whole matrix", "positive", "sums", "sums_expected"},
    {"variance", "variances of 64 rows", "signed", "variance", "variance_expected"},
    {"softmax", "softmax of 64 rows", "signed", "softmax", "softmax_expected"},
    {"matmul-float32", "a 384 × 384 matrix product", "square_pair", "product", "product_expected",
     "matmul", 2.0 * 384 * 384 * 384},
    {"matmul-long", "a product with sums of 4,096 terms", "long_pair", "product",
     "product_expected", "matmul", 2.0 * 48 * 4096 * 48},
    {"matmul-float64", "a product in float64", "small_pair", "product", "double_product_expected",
     "plain", 2.0 * 128 * 256 * 128, "float64"},
    {"matmul-bfloat16", "a linear layer in bfloat16", "small_pair", "linear",
     "bfloat_product_expected", "plain", 2.0 * 128 * 256 * 128, "bfloat16"},
    {"convolution", "32 filters of 3 × 3 on four images", "images_and_filters", "convolution",
     "convolution_expected", "conv", 2.0 * 4 * 32 * 26 * 26 * 144},
    {"layer-norm", "layer normalisation", "signed", "layer_norm", "layer_norm_expected"},
    {"batch-norm", "batch normalisation", "images_and_filters", "batch_norm",
     "batch_norm_expected"},
    {"attention", "eight attention heads over 128 tokens", "queries_keys_values", "attention",
     "attention_expected", "matmul"},
    {"train-cnn", "six steps of an MNIST-sized CNN", "cnn_inputs", "train", "train_expected",
     "conv"},
    {"train-transformer", "six steps of a small transformer", "transformer_inputs", "train",
     "train_expected", "matmul"},
});

} // namespace

std::span<const Workload> suite() {
    return workloads;
}

std::string_view suite_source() {
    return embedded::suite_source();
}

Sha256 suite_digest() {
    Sha256Hasher hasher;
    for (const std::string_view line : split(suite_source(), '\n')) {
        if (!line.empty() && !trim(line).starts_with('#')) {
            hasher.update(fmt::format("{}\n", line));
        }
    }
    for (const Workload& each : workloads) {
        hasher.update(fmt::format("{} {} {} {} {} {}\n", each.name, each.dtype, each.inputs,
                                  each.compute, each.expect, each.kind));
    }
    return hasher.finish();
}

bool is_selected(std::string_view name, const std::vector<std::string>& patterns) {
    return patterns.empty() || std::ranges::any_of(patterns, [name](const std::string& pattern) {
               return glob_matches(pattern, name) || glob_matches(pattern + "-*", name) ||
                      glob_matches(pattern + ".*", name);
           });
}

void check_selection(const std::vector<std::string>& names,
                     const std::vector<std::string>& patterns) {
    for (const std::string& pattern : patterns) {
        if (std::ranges::none_of(names,
                                 [&](const auto& name) { return is_selected(name, {pattern}); })) {
            const auto near = nearest(pattern, names);
            throw Error(ErrorCode::usage, fmt::format("no workload is called `{}`", pattern), {},
                        near ? fmt::format("did you mean `{}`?", *near)
                             : fmt::format("the workloads are {}", list_in_words(names)));
        }
    }
}

} // namespace lockstep::bench
