#include "fetch/http/curl_library.hpp"

#include "base/error.hpp"

#include <dlfcn.h>

namespace lockstep::fetch {

namespace {

Error curl_load_error() {
    const char* reason = ::dlerror();
    return Error(ErrorCode::internal, "cannot load libcurl, which downloads need",
                 {reason != nullptr ? reason : "unknown reason"},
                 "install lockstep again, keeping its `lib` folder beside its `bin` folder");
}

template <typename Function>
void find_in_curl(void* library, const char* name, Function& function) {
    function = reinterpret_cast<Function>(::dlsym(library, name));
    if (function == nullptr) {
        throw curl_load_error();
    }
}

CurlLibrary load_curl() {
    void* library = ::dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) {
        throw curl_load_error();
    }
    CurlLibrary functions{};
    find_in_curl(library, "curl_easy_cleanup", functions.easy_cleanup);
    find_in_curl(library, "curl_easy_getinfo", functions.easy_getinfo);
    find_in_curl(library, "curl_easy_init", functions.easy_init);
    find_in_curl(library, "curl_easy_pause", functions.easy_pause);
    find_in_curl(library, "curl_easy_setopt", functions.easy_setopt);
    find_in_curl(library, "curl_easy_strerror", functions.easy_strerror);
    find_in_curl(library, "curl_getdate", functions.getdate);
    find_in_curl(library, "curl_global_init", functions.global_init);
    find_in_curl(library, "curl_multi_add_handle", functions.multi_add_handle);
    find_in_curl(library, "curl_multi_cleanup", functions.multi_cleanup);
    find_in_curl(library, "curl_multi_info_read", functions.multi_info_read);
    find_in_curl(library, "curl_multi_init", functions.multi_init);
    find_in_curl(library, "curl_multi_perform", functions.multi_perform);
    find_in_curl(library, "curl_multi_poll", functions.multi_poll);
    find_in_curl(library, "curl_multi_remove_handle", functions.multi_remove_handle);
    find_in_curl(library, "curl_multi_setopt", functions.multi_setopt);
    find_in_curl(library, "curl_multi_wakeup", functions.multi_wakeup);
    find_in_curl(library, "curl_slist_append", functions.slist_append);
    find_in_curl(library, "curl_slist_free_all", functions.slist_free_all);
    return functions;
}

} // namespace

const CurlLibrary& curl() {
    static const CurlLibrary library = load_curl();
    return library;
}

} // namespace lockstep::fetch
