#include "lockfiles/spec/pins.hpp"

#include "lockfiles/spec/setting_values.hpp"

namespace lockstep {
namespace {

/// A bare digest is known by its length.
std::string parse_pinned_hash(const std::string& text) {
    const std::string lower = to_lower(trim(text));
    const std::string digits = lower.substr(lower.find(':') + 1);
    const std::string hash = (digits.size() == 32 ? "md5:" : "sha256:") + digits;
    if ((digits.size() != 32 && digits.size() != 64) || (lower != hash && lower != digits) ||
        !is_lower_hex(digits)) {
        throw Error(ErrorCode::invalid_input, "`" + text + "` is not a SHA-256 or MD5 hash", {},
                    "write `sha256:` and the 64 digits that `sha256sum` prints");
    }
    return hash;
}

const Fields<Pin>& pin_fields() {
    static const Fields<Pin> fields{
        field("version", &Pin::version, text_of(trimmed_text), write_text),
        field("build", &Pin::build, text_of(trimmed_text), write_text),
        names("hashes", &Pin::hashes, parse_pinned_hash, Order::sorted),
    };
    return fields;
}

template <typename Version>
Pin read_pin(const TomlValue& value) {
    Pin pin;
    if (value.is_table()) {
        pin_fields().read(pin, value);
    }
    const TomlValue* version = value.is_table() ? value.find("version") : &value;
    if (version == nullptr) {
        throw value.error("the pin of `" + value.key + "` has no `version`");
    }
    try {
        pin.version = Version::parse(trim(version->as_text())).str();
    } catch (const Error& failure) {
        throw version->error("the pin of `" + value.key + "` is not one exact version",
                             {failure.what()},
                             "write a version such as \"1.2.3\"; a range belongs in `constraints`");
    }
    return pin;
}

} // namespace

Pin read_pypi_pin(const TomlValue& value) {
    Pin pin = read_pin<pypi::Version>(value);
    if (!pin.build.empty()) {
        throw value.error("`build` belongs in `[conda-pins]`", {}, "a wheel is pinned by `hashes`");
    }
    return pin;
}

Pin read_conda_pin(const TomlValue& value) {
    return read_pin<conda::Version>(value);
}

TomlValue write_pin(const Pin& pin) {
    return pin.build.empty() && pin.hashes.empty() ? write_text(pin.version)
                                                   : pin_fields().write(pin);
}

} // namespace lockstep
