#include "tests/support/browser.h"

struct json_object *browser_run(const char *page, const char *script)
{
	require(!sh("command -v chromium").status, "needs chromium on PATH");
	return sh_json(SCRIPTS "in-browser %s \"$SOURCE/tests/e2e/%s\"", page, script);
}

struct json_object *browser_look_at(const char *addresses)
{
	sh_ok("echo '<!DOCTYPE html><meta charset=utf-8><title>%s</title><body>' >frames.html",
	      addresses);
	return browser_run("frames.html", "page_figures.js");
}
