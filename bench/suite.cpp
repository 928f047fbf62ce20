#include "bench/suite.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep::embedded {
std::string_view suite_source();
std::string_view python_suite_source();
} // namespace lockstep::embedded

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

    {"libm-float32", "functions that torch takes from the C library", "libm_inputs", "libm",
     "libm_expected"},
    {"libm-float64", "the same in float64", "libm_inputs", "libm", "double_libm_expected", "plain",
     0, "float64"},
    {"libm-python", "functions of Python's `math`", "math_inputs", "math_functions",
     "math_functions_expected", "python", 0, "float64"},
    {"adamw", "four steps of AdamW", "weights_and_gradients", "adamw", "adamw_expected"},
    {"dropout", "seeded dropout", "positive", "dropout", "dropout_expected", "host"},
    {"gradient-linear", "a linear layer's gradient over 4,096 rows", "linear_batch",
     "linear_gradient", "linear_gradient_expected", "matmul"},
    {"gradient-convolution", "a convolution's gradient over 32 images", "image_batch",
     "convolution_gradient", "convolution_gradient_expected", "conv"},
    {"gradient-layer-norm", "a layer normalisation's gradient over 512 rows", "row_batch",
     "layer_norm_gradient", "layer_norm_gradient_expected"},
    {"numpy-float32", "NumPy's elementwise functions", "numpy_inputs", "numpy_functions",
     "numpy_functions_expected", "numpy"},
    {"numpy-float64", "the same in float64", "numpy_inputs", "numpy_functions",
     "numpy_functions_expected", "numpy", 0, "float64"},
    {"numpy-sort", "NumPy's `sort` of keys with ties", "numpy_inputs", "numpy_order",
     "numpy_order_expected", "numpy", 0, "float64"},
    {"numpy-matmul", "a matrix product in NumPy", "numpy_inputs", "numpy_product",
     "numpy_product_expected", "numpy"},
    {"gradient-index", "the gradient of `weights[indices]`", "index_batch", "index_gradient",
     "index_gradient_expected"},
    {"hash-order", "sums in the order of sets of strings", "word_groups", "set_sums",
     "set_sums_expected", "hash", 0, "float64"},
});

constexpr std::size_t first_edition_size = 24;
constexpr std::string_view second_edition_mark = "# Second edition.";

Sha256 digest_of_edition(std::string_view source, std::span<const Workload> listed) {
    Sha256Hasher hasher;
    for (const std::string_view line : split(source, '\n')) {
        if (!line.empty() && !trim(line).starts_with('#')) {
            hasher.update(fmt::format("{}\n", line));
        }
    }
    for (const Workload& each : listed) {
        hasher.update(fmt::format("{} {} {} {} {} {}\n", each.name, each.dtype, each.inputs,
                                  each.compute, each.expect, each.kind));
    }
    return hasher.finish();
}

} // namespace

std::span<const Workload> suite() {
    return workloads;
}

const Workload* find_workload(std::string_view name) {
    return first_where(workloads, [name](const Workload& each) { return each.name == name; });
}

std::string_view suite_source() {
    return embedded::suite_source();
}

std::string_view python_suite_source() {
    return embedded::python_suite_source();
}

Sha256 suite_digest() {
    return digest_of_edition(fmt::format("{}{}", suite_source(), python_suite_source()), workloads);
}

std::span<const Workload> suite_edition(const Sha256& digest) {
    if (digest == suite_digest()) {
        return workloads;
    }
    const std::span<const Workload> first = suite().first(first_edition_size);
    const std::string_view source = suite_source();
    return digest == digest_of_edition(source.substr(0, source.find(second_edition_mark)), first)
               ? first
               : std::span<const Workload>();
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
