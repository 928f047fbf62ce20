#include "base/document/fields.hpp"

#include "base/lists.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"

namespace lockstep {

std::size_t read_choice(const TomlValue& value, const std::vector<std::string>& names) {
    const std::string wanted = replace_all(to_lower(trim(value.as_text())), "_", "-");
    const auto found = std::find(names.begin(), names.end(), wanted);
    if (found != names.end()) {
        return found - names.begin();
    }
    const auto quoted =
        transformed(names, [](const std::string& name) { return '"' + name + '"'; });
    throw value.error("`" + value.key + "` cannot be `" + value.text + "`", {},
                      "write " + list_in_words(quoted, "or"));
}

TomlValue write_text(const std::string& text) {
    return TomlValue::of(printable(without_logins(text)));
}

TomlValue write_texts(const std::vector<std::string>& texts) {
    return TomlValue::array(transformed(texts, write_text));
}

std::string verbatim(const std::string& text) {
    return text;
}

std::string trimmed_text(const std::string& text) {
    return std::string(trim(text));
}

} // namespace lockstep
