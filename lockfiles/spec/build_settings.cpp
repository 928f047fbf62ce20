#include "lockfiles/spec/build_settings.hpp"

#include "lockfiles/spec/setting_values.hpp"

#include <cmath>
#include <cstdlib>

namespace lockstep {
namespace {

constexpr std::uint64_t megabyte = 1'000'000;

/// Rounded to whole megabytes, which is the normal form.
std::uint64_t parse_memory(const std::string& text) {
    static const std::map<std::string, double> megabytes{
        {"m", 1}, {"mb", 1}, {"mib", 1.048576}, {"g", 1000}, {"gb", 1000}, {"gib", 1073.741824}};
    const std::string lower = to_lower(trim(text));
    const std::size_t digits = std::min(lower.find_first_not_of("0123456789."), lower.size());
    const auto unit = megabytes.find(std::string(trim(std::string_view(lower).substr(digits))));
    const std::string number = lower.substr(0, digits);
    char* end = nullptr;
    const double count = std::strtod(number.c_str(), &end);
    const double size = unit == megabytes.end() || *end != '\0' ? 0 : count * unit->second;
    if (size < 1 || size > 1e9) {
        throw Error(ErrorCode::invalid_input, "`" + text + "` is not an amount of memory", {},
                    R"(write one such as "2 GB" or "500 MB")");
    }
    return static_cast<std::uint64_t>(std::llround(size)) * megabyte;
}

TomlValue write_memory(std::uint64_t bytes) {
    return TomlValue::of(std::to_string(bytes / megabyte) + " MB");
}

std::string declared_version(const std::string& text) {
    return pypi::Version::parse(trim(text)).str();
}

std::string declared_pythons(const std::string& text) {
    return pypi::SpecifierSet::parse(trim(text)).str();
}

const Fields<DeclaredMetadata>& declared_fields() {
    using Declared = DeclaredMetadata;
    static const Fields<Declared> fields{
        field("version", &Declared::version, text_of(declared_version), write_text),
        field("requires-python", &Declared::requires_python, text_of(declared_pythons), write_text),
        required(requests("requires", &Declared::requirements)),
        field("wheels", &Declared::wheels, std::mem_fn(&TomlValue::as_boolean),
              TomlValue::of_boolean),
    };
    return fields;
}

std::optional<DeclaredMetadata> read_declared(const TomlValue& table) {
    DeclaredMetadata declared;
    declared_fields().read(declared, table);
    return declared;
}

TomlValue write_declared(const std::optional<DeclaredMetadata>& declared) {
    return declared ? declared_fields().write(*declared) : TomlValue::of_boolean(false);
}

/// A pattern for paths in a local folder, perhaps after a `!`. A leading `./` is dropped.
std::string parse_included_path(const std::string& text) {
    const std::size_t sign = text.starts_with('!') ? 1 : 0;
    std::string_view path = std::string_view(text).substr(sign);
    path.remove_prefix(path.starts_with("./") ? 2 : 0);
    const std::string framed = '/' + std::string(path) + (path.ends_with('/') ? "" : "/");
    if (path.starts_with("~/") || framed.find("/../") != std::string::npos ||
        framed.find("/./") != std::string::npos || framed.find("//") != std::string::npos) {
        throw Error(ErrorCode::invalid_input,
                    "`" + text + "` is no path within the package's folder", {},
                    R"(write it from that folder's top, as in "src/app/_version.py")");
    }
    return text.substr(0, sign) + std::string(path);
}

/// Unlike a variable, a setting may be `false`.
Field<BuildSettings> config_settings_field() {
    Field<BuildSettings> settings = values_field("config-settings", &BuildSettings::config_settings,
                                                 &BuildSettings::public_config_settings);
    settings.read = [](BuildSettings& build, const TomlValue& table) {
        for (const TomlValue& entry : table.as_table()) {
            if (entry.is_table() && entry.find("value") == nullptr) {
                throw entry.error(
                    "`" + entry.key + "` must be a text, not a table", {},
                    R"(quote a key that has dots, as in "cmake.build-type" = "Release")");
            }
            build.config_settings[entry.key] = read_variable(entry);
        }
        read_public_names(build.public_config_settings, table);
    };
    return settings;
}

const Fields<BuildSettings>& build_fields() {
    using Build = BuildSettings;
    const auto as_flag = std::mem_fn(&TomlValue::as_boolean);
    static const Fields<Build> fields{
        field("from-source", &Build::from_source, as_flag, TomlValue::of_boolean),
        field("editable", &Build::editable, as_flag, TomlValue::of_boolean),
        choice("lfs", &Build::lfs, {"refuse", "fetch", "pointers"}),
        requests("pypi", &Build::pypi),
        requests("conda", &Build::conda),
        names("locked", &Build::locked, parse_conda_name, Order::sorted),
        names("include", &Build::include, parse_included_path, Order::kept),
        field("memory-per-job", &Build::memory_per_job, text_of(parse_memory), write_memory),
        values_field("variables", &Build::variables, &Build::public_variables),
        config_settings_field(),
        field("metadata", &Build::metadata, read_declared, write_declared),
    };
    return fields;
}

} // namespace

BuildSettings read_build_settings(const TomlValue& table) {
    if (!table.is_table()) {
        throw table.error("`" + table.key + "` is not a package's table of build settings", {},
                          "put it below a line such as `[build.my-package]`");
    }
    BuildSettings settings;
    build_fields().read(settings, table);
    return settings;
}

std::vector<std::string> build_setting_keys() {
    return build_fields().keys();
}

TomlValue write_build_settings(const BuildSettings& settings) {
    return build_fields().write(settings);
}

} // namespace lockstep
