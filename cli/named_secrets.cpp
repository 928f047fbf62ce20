#include "cli/named_secrets.hpp"

#include <fmt/format.h>

namespace lockstep::cli {

void adopt_secrets(Invocation& invocation, const std::vector<SecretNamer::Named>& secrets) {
    for (const SecretNamer::Named& secret : secrets) {
        const std::string message = fmt::format("the manifest gets `${{{}}}` in place of {}",
                                                secret.name, secret.description);
        if (variable(invocation.variables, secret.name) == secret.value) {
            invocation.console().note(message + "; keep that variable set");
        } else {
            invocation.console().warning(
                message,
                fmt::format("set it wherever you use this project: `export {}=...`", secret.name));
            invocation.variables[secret.name] = secret.value;
            invocation.on_secret();
        }
    }
}

std::vector<std::string> with_secrets_named(Invocation& invocation, const std::string& manifest,
                                            std::vector<std::string> requests) {
    SecretNamer namer(manifest, invocation.variables);
    for (std::string& request : requests) {
        request = namer.in_addresses(request);
    }
    adopt_secrets(invocation, namer.named());
    return requests;
}

} // namespace lockstep::cli
