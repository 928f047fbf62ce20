#include "fetch/config/builtin_sources.hpp"

#include "base/text.hpp"
#include "packages/builtin_table.hpp"

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

SourceKind kind_of(const BuiltinRow& row) {
    return row.is_channel ? SourceKind::channel : SourceKind::index;
}

bool is_family(const BuiltinRow& row) {
    return row.name.ends_with('*');
}

std::string_view stem(const BuiltinRow& row) {
    return row.name.substr(0, row.name.find('*'));
}

bool is_variant(std::string_view text) {
    return is_word(text, ".-_") && is_letter(text.front());
}

BuiltinSource source_of(const BuiltinRow& row, std::string_view variant) {
    BuiltinSource source{.name = std::string(stem(row)).append(variant),
                         .kind = kind_of(row),
                         .forbidden_means_absent = row.forbidden_means_absent,
                         .family = std::string(is_family(row) ? row.name : ""),
                         .variant = std::string(variant)};
    for (const auto address : split_words(row.addresses)) {
        source.addresses.push_back(Url(address) / variant);
    }
    return source;
}

} // namespace

std::optional<BuiltinSource> builtin_source(std::string_view name, SourceKind kind) {
    for (const BuiltinRow& row : builtin_rows) {
        if (kind_of(row) == kind && name.starts_with(stem(row))) {
            const auto variant = name.substr(stem(row).size());
            if (is_family(row) ? is_variant(variant) : variant.empty()) {
                return source_of(row, variant);
            }
        }
    }
    return std::nullopt;
}

std::optional<BuiltinSource> builtin_source_holding(const Url& url) {
    for (const BuiltinRow& row : builtin_rows) {
        for (const auto address : split_words(row.addresses)) {
            const auto path = url.path_below(Url(address));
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

std::optional<SharedFile> shared_file_at(const Url& url) {
    for (const BuiltinRow& row : builtin_rows) {
        for (const auto address : split_words(row.addresses)) {
            if (auto path = url.path_below(Url(address)); path && is_family(row)) {
                return SharedFile{std::string(row.name), std::move(*path)};
            }
        }
    }
    return std::nullopt;
}

std::optional<Url> above_variant(const Url& folder, std::string_view variant) {
    const UrlParts parts = UrlParts::of(folder.reveal());
    std::string_view path = without_final_slashes(parts.path);
    if (variant.empty() || !path.ends_with(fmt::format("/{}", variant))) {
        return std::nullopt;
    }
    path.remove_suffix(variant.size() + 1);
    return Url(fmt::format("{}{}{}{}", parts.scheme, parts.authority, path, parts.query));
}

} // namespace lockstep::fetch
