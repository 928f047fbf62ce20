#include "bench/report_file.hpp"

#include "base/error.hpp"
#include "base/text_encoding.hpp"

#include <cstdint>
#include <fmt/format.h>

namespace lockstep::bench {

Json ReportFormat::heading() const {
    return Json::Object{{"format", name}, {"version", version}};
}

bool ReportFormat::is_claimed_by(std::string_view text) const {
    const std::string decoded = decode_unchecked(text);
    if (decoded.find(fmt::format("\"{}\"", name)) == std::string::npos) {
        return false;
    }
    try {
        return Json::parse(decoded)["format"] == Json(name);
    } catch (const Error&) {
        return true;
    }
}

void ReportFormat::read(std::string_view text, const std::string& file,
                        const std::function<void(const Json&)>& take) const {
    try {
        const Json json = Json::parse(decode_unchecked(text));
        if (json["format"] != Json(name)) {
            throw Error(ErrorCode::invalid_input,
                        fmt::format("it was not written by `lockstep {}`", command));
        }
        if (const std::int64_t stated = json.at("version").as_integer(); stated > version) {
            throw Error(ErrorCode::unsupported,
                        fmt::format("it has version {}, and this lockstep reads up to version {}",
                                    stated, version),
                        {}, "compare it with a newer lockstep");
        }
        take(json);
    } catch (const Error& error) {
        const Error wider = error.within(fmt::format("cannot read the report `{}`", file));
        const std::string hint =
            fmt::format("copy it again, or make a new one with `lockstep {} --out FILE`", command);
        throw error.code() == ErrorCode::unsupported
            ? wider
            : wider.with_code(ErrorCode::invalid_input).with_hint(hint);
    }
}

} // namespace lockstep::bench
