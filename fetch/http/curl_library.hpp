#pragma once

#include <curl/curl.h>

namespace lockstep::fetch {

/// One function of libcurl, which becomes a pointer of whatever type it is assigned to.
class CurlSymbol {
public:
    /// Throws Error if libcurl or the function is missing.
    explicit CurlSymbol(const char* name);
    template <typename Function>
    operator Function*() const { // NOLINT(*-explicit-*)
        return reinterpret_cast<Function*>(address_);
    }

private:
    void* address_;
};

/// The functions of libcurl, without their `curl_` prefix. Private to fetch/http/.
struct CurlLibrary {
    decltype(&curl_easy_cleanup) easy_cleanup = CurlSymbol("curl_easy_cleanup");
    decltype(&curl_easy_getinfo) easy_getinfo = CurlSymbol("curl_easy_getinfo");
    decltype(&curl_easy_init) easy_init = CurlSymbol("curl_easy_init");
    decltype(&curl_easy_pause) easy_pause = CurlSymbol("curl_easy_pause");
    decltype(&curl_easy_setopt) easy_setopt = CurlSymbol("curl_easy_setopt");
    decltype(&curl_easy_strerror) easy_strerror = CurlSymbol("curl_easy_strerror");
    decltype(&curl_getdate) getdate = CurlSymbol("curl_getdate");
    decltype(&curl_global_init) global_init = CurlSymbol("curl_global_init");
    decltype(&curl_multi_add_handle) multi_add_handle = CurlSymbol("curl_multi_add_handle");
    decltype(&curl_multi_cleanup) multi_cleanup = CurlSymbol("curl_multi_cleanup");
    decltype(&curl_multi_info_read) multi_info_read = CurlSymbol("curl_multi_info_read");
    decltype(&curl_multi_init) multi_init = CurlSymbol("curl_multi_init");
    decltype(&curl_multi_perform) multi_perform = CurlSymbol("curl_multi_perform");
    decltype(&curl_multi_poll) multi_poll = CurlSymbol("curl_multi_poll");
    decltype(&curl_multi_remove_handle) multi_remove_handle =
        CurlSymbol("curl_multi_remove_handle");
    decltype(&curl_multi_setopt) multi_setopt = CurlSymbol("curl_multi_setopt");
    decltype(&curl_multi_wakeup) multi_wakeup = CurlSymbol("curl_multi_wakeup");
    decltype(&curl_slist_append) slist_append = CurlSymbol("curl_slist_append");
    decltype(&curl_slist_free_all) slist_free_all = CurlSymbol("curl_slist_free_all");
};

/// Opens libcurl on first use: it and its own libraries take longer to load than most commands take
/// to run. Throws Error if that fails; once it has returned, it never throws.
const CurlLibrary& curl();

} // namespace lockstep::fetch
