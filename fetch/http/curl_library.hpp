#pragma once

#include <curl/curl.h>

namespace lockstep::fetch {

/// The functions of libcurl, without their `curl_` prefix. Private to fetch/http/.
struct CurlLibrary {
    decltype(&curl_easy_cleanup) easy_cleanup;
    decltype(&curl_easy_getinfo) easy_getinfo;
    decltype(&curl_easy_init) easy_init;
    decltype(&curl_easy_pause) easy_pause;
    decltype(&curl_easy_setopt) easy_setopt;
    decltype(&curl_easy_strerror) easy_strerror;
    decltype(&curl_getdate) getdate;
    decltype(&curl_global_init) global_init;
    decltype(&curl_multi_add_handle) multi_add_handle;
    decltype(&curl_multi_cleanup) multi_cleanup;
    decltype(&curl_multi_info_read) multi_info_read;
    decltype(&curl_multi_init) multi_init;
    decltype(&curl_multi_perform) multi_perform;
    decltype(&curl_multi_poll) multi_poll;
    decltype(&curl_multi_remove_handle) multi_remove_handle;
    decltype(&curl_multi_setopt) multi_setopt;
    decltype(&curl_multi_wakeup) multi_wakeup;
    decltype(&curl_slist_append) slist_append;
    decltype(&curl_slist_free_all) slist_free_all;
};

/// Opens libcurl on first use: it and its own libraries take longer to load than most commands take
/// to run. Throws Error if that fails; once it has returned, it never throws.
const CurlLibrary& curl();

} // namespace lockstep::fetch
