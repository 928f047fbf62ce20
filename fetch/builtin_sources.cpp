#include "fetch/builtin_sources.hpp"

#include "base/text.hpp"
#include "fetch/http/urls.hpp"

#include <algorithm>
#include <array>

namespace lockstep::fetch {

namespace {

struct Row {
    std::string_view name; ///< a final `*` stands for a variant, which is added to each address
    SourceKind kind;
    std::string_view addresses; ///< separated by spaces
    bool forbidden_means_absent = false;
};

// A longer name comes before the one that it starts with.
constexpr std::array builtin_rows{
    Row{"pytorch-nightly-*", SourceKind::index,
        "https://download.pytorch.org/whl/nightly https://download-r2.pytorch.org/whl/nightly",
        true},
    Row{"pytorch-test-*", SourceKind::index,
        "https://download.pytorch.org/whl/test https://download-r2.pytorch.org/whl/test", true},
    Row{"pytorch-*", SourceKind::index,
        "https://download.pytorch.org/whl https://download-r2.pytorch.org/whl", true},
    Row{"ibm-power", SourceKind::index,
        "https://wheels.developerfirst.ibm.com/ppc64le/linux/+simple"},
    Row{"open-ce", SourceKind::channel, "https://ftp.osuosl.org/pub/open-ce/current"},
};

bool is_family(const Row& row) {
    return row.name.ends_with('*');
}

std::string_view stem(const Row& row) {
    return row.name.substr(0, row.name.find('*'));
}

bool is_variant(std::string_view text) {
    return !text.empty() && is_letter(text.front()) && std::ranges::all_of(text, [](char c) {
        return is_alphanumeric(c) || c == '.' || c == '-' || c == '_';
    });
}

BuiltinSource source_of(const Row& row, std::string_view variant) {
    BuiltinSource source{.name = std::string(stem(row)).append(variant),
                         .kind = row.kind,
                         .forbidden_means_absent = row.forbidden_means_absent,
                         .family = std::string(is_family(row) ? row.name : ""),
                         .variant = std::string(variant)};
    for (const auto address : split_words(row.addresses)) {
        source.addresses.push_back(url_below(address, variant));
    }
    return source;
}

} // namespace

std::optional<BuiltinSource> builtin_source(std::string_view name, SourceKind kind) {
    for (const Row& row : builtin_rows) {
        if (row.kind == kind && name.starts_with(stem(row))) {
            const auto variant = name.substr(stem(row).size());
            if (is_family(row) ? is_variant(variant) : variant.empty()) {
                return source_of(row, variant);
            }
        }
    }
    return std::nullopt;
}

std::optional<BuiltinSource> builtin_source_holding(std::string_view url) {
    for (const Row& row : builtin_rows) {
        for (const auto address : split_words(row.addresses)) {
            const auto path = path_below(address, url);
            if (path && !is_family(row)) {
                return source_of(row, "");
            }
            const auto variant = path ? path->substr(0, path->find('/')) : "";
            if (is_variant(variant) && !variant.ends_with(".whl") && !variant.ends_with(".gz") &&
                !variant.ends_with(".html")) {
                return source_of(row, variant);
            }
        }
    }
    return std::nullopt;
}

std::vector<std::string> builtin_index_names() {
    return {"pypi", "pytorch-cpu", "ibm-power"};
}

} // namespace lockstep::fetch
