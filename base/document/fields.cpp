#include "base/document/fields.hpp"

#include "base/secrets.hpp"
#include "base/text.hpp"

namespace lockstep {

std::size_t read_choice(const TomlValue& value, const std::vector<std::string>& names) {
    const std::string wanted = replace_all(to_lower(trim(value.as_text())), "_", "-");
    const auto found = std::find(names.begin(), names.end(), wanted);
    if (found != names.end()) {
        return found - names.begin();
    }
    std::vector<std::string> quoted;
    quoted.reserve(names.size());
    for (const std::string& name : names) {
        quoted.push_back('"' + name + '"');
    }
    throw value.error("`" + value.key + "` cannot be `" + value.text + "`", {},
                      "write " + list_in_words(quoted, "or"));
}

TomlValue write_text(const std::string& text) {
    return TomlValue::of(printable(without_logins(text)));
}

TomlValue write_texts(const std::vector<std::string>& texts) {
    TomlValue list = TomlValue::array();
    list.items.reserve(texts.size());
    for (const std::string& text : texts) {
        list.items.push_back(write_text(text));
    }
    return list;
}

} // namespace lockstep
