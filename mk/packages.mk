# `make dist` and `make deb` leave their results in the build folder. Neither needs git.
DIST_FILES := $(wildcard Makefile LICENSE README.md CONTRIBUTING.md .ci .clang-format .clang-tidy .gitignore \
	contrib core docs examples mk scripts tests tools uring)

# A new release rebuilds everything, so that no part keeps the old version.
$(CORE_OBJECTS) $(TOOL_OBJECTS): Makefile

.PHONY: dist deb
dist:
	@mkdir -p $(BUILD)
	tar --create --gzip --file $(BUILD)/ringspool-$(VERSION).tar.gz --exclude __pycache__ \
		--sort name --owner 0 --group 0 --numeric-owner --mode go=u,go-w \
		--transform 's,^,ringspool-$(VERSION)/,S' $(DIST_FILES)

deb: $(INSTALLED_PRODUCTS)
	$(RM) -r $(BUILD)/deb
	$(MAKE) install DESTDIR=$(BUILD)/deb/debian/ringspool PREFIX=/usr \
		LIBDIR=/usr/lib/$$(dpkg-architecture -q DEB_HOST_MULTIARCH)
	scripts/pack-deb $(BUILD)/deb $(VERSION) $(BUILD)
