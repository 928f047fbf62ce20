#include "fetch/http/curl_library.hpp"

#include "base/error.hpp"

#include <dlfcn.h>

namespace lockstep::fetch {

CurlSymbol::CurlSymbol(const char* name) {
    void* library = ::dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);
    address_ = library == nullptr ? nullptr : ::dlsym(library, name);
    if (address_ == nullptr) {
        const char* reason = ::dlerror();
        throw Error(ErrorCode::internal, "cannot load libcurl, which downloads need",
                    {reason != nullptr ? reason : "unknown reason"},
                    "install lockstep again, keeping its `lib` folder beside its `bin` folder")
            .quoting(reason != nullptr ? reason : "");
    }
}

const CurlLibrary& curl() {
    static const CurlLibrary library;
    return library;
}

} // namespace lockstep::fetch
