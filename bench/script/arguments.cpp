#include "bench/script/arguments.hpp"

#include "base/io/sha256.hpp"
#include "base/secrets.hpp"

#include <fmt/format.h>

namespace lockstep::bench {

std::string arguments_digest(const std::vector<std::string>& arguments, const Variables& user) {
    const Variables secrets = secret_variables(user);
    Sha256Hasher hasher;
    std::string_view previous;
    for (const std::string_view word : arguments) {
        const std::size_t sign = word.find('=');
        if (previous.starts_with('-') && is_secret_value(previous, word)) {
            hasher.update("***");
        } else if (sign != std::string_view::npos &&
                   is_secret_value(word.substr(0, sign), word.substr(sign + 1))) {
            hasher.update(word.substr(0, sign));
        } else {
            hasher.update(with_names_for_values(without_secrets(word), secrets));
        }
        hasher.update(std::string(1, '\0'));
        previous = sign == std::string_view::npos ? word : "";
    }
    return arguments.empty() ? "" : hasher.finish().hex().substr(0, 16);
}

std::string script_word(std::string_view bytes) {
    std::string digits;
    for (const char byte : bytes) {
        digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    }
    return digits;
}

} // namespace lockstep::bench
