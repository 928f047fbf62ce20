#include "platforms/torch_builds.hpp"

#include "base/document/toml_value.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

namespace lockstep {
namespace {

Level parse_capability(const std::string& text) {
    const std::string digits = replace_all(replace_all(to_lower(trim(text)), "sm", ""), "_", "");
    const auto packed = parse_unsigned(digits);
    if (packed && *packed >= 30 && *packed < 1000) {
        return {static_cast<unsigned>(*packed / 10), static_cast<unsigned>(*packed % 10)};
    }
    try {
        return Level::parse(text);
    } catch (const Error&) {
        throw Error(ErrorCode::invalid_input, "`" + text + "` is not a compute capability", {},
                    "write \"7.0\" for a V100, \"8.0\" for an A100 or \"9.0\" for an H100; "
                    "`lockstep probe` on a GPU node prints it");
    }
}

std::string parse_variant(const std::string& text) {
    if (!is_word(text, ".-") || !is_letter(text[0])) {
        throw Error(ErrorCode::invalid_input, "`" + text + "` is not a torch variant", {},
                    "variants look like `cpu`, `cu128` or `rocm7.1`");
    }
    return to_lower(text);
}

std::vector<const TomlValue*> required_list(const TomlValue& row, const std::string& key) {
    const TomlValue* value = row.find(key);
    if (value == nullptr) {
        throw row.error("this row of `torch-builds` has no `" + key + "`");
    }
    return value->as_list();
}

TorchBuild read_properties(const TomlValue& row) {
    TorchBuild build;
    for (const TomlValue& value : row.as_table()) {
        if (value.has_key("glibc")) {
            build.glibc = value.parsed(Level::parse);
        } else if (value.has_key("gpu")) {
            build.gpu = read_capabilities(value);
        } else if (value.has_key("ptx")) {
            build.ptx = value.as_boolean();
        } else if (value.has_key("on-pypi")) {
            build.on_pypi = value.as_boolean();
        } else if (!value.has_key("release") && !value.has_key("variant") &&
                   !value.has_key("platform")) {
            throw value.unknown_key(
                {"release", "variant", "platform", "glibc", "gpu", "ptx", "on-pypi"});
        }
    }
    return build;
}

} // namespace

std::vector<Level> read_capabilities(const TomlValue& list) {
    return sort_unique(transformed(
        list.as_list(), [](const TomlValue* item) { return item->parsed(parse_capability); }));
}

std::vector<std::string> to_strings(const std::vector<Level>& levels) {
    return transformed(levels, &Level::str);
}

std::vector<TorchBuild> read_torch_builds(const TomlValue& rows) {
    std::vector<TorchBuild> builds;
    for (const TomlValue* row : rows.as_list()) {
        TorchBuild build = read_properties(*row);
        for (const TomlValue* release : required_list(*row, "release")) {
            build.release = release->parsed(Level::parse);
            for (const TomlValue* variant : required_list(*row, "variant")) {
                build.variant = variant->parsed(parse_variant);
                for (const TomlValue* platform : required_list(*row, "platform")) {
                    build.platform = platform->parsed(parse_platform);
                    builds.push_back(build);
                }
            }
        }
    }
    return builds;
}

TomlValue write_torch_builds(const std::vector<TorchBuild>& builds) {
    TomlValue rows = TomlValue::array();
    for (const TorchBuild& build : builds) {
        TomlValue& row = rows.items.emplace_back();
        row.add("release", TomlValue::of(build.release.str()));
        row.add("variant", TomlValue::of(build.variant));
        row.add("platform", TomlValue::of(to_string(build.platform)));
        if (build.glibc) {
            row.add("glibc", TomlValue::of(build.glibc->str()));
        }
        if (!build.gpu.empty()) {
            row.add("gpu", TomlValue::of(to_strings(build.gpu)));
        }
        if (build.ptx) {
            row.add("ptx", TomlValue::of_boolean(true));
        }
        if (build.on_pypi) {
            row.add("on-pypi", TomlValue::of_boolean(true));
        }
    }
    return rows;
}

} // namespace lockstep
