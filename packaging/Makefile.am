## The files that pkg-config and CMake read are filled in as they are installed, so that they are
## right after `make install prefix=...` too.
pkgconfigdir = $(libdir)/pkgconfig
cmakedir = $(libdir)/cmake/gengine
package_files = $(pkgconfigdir)/gengine.pc $(cmakedir)/gengine-config.cmake \
	$(cmakedir)/gengine-config-version.cmake
EXTRA_DIST += packaging/gengine.pc.in packaging/gengine-config.cmake.in \
	packaging/gengine-config-version.cmake.in

install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(pkgconfigdir)" "$(DESTDIR)$(cmakedir)"
	for file in $(package_files); do \
	  sed -e 's|[@]prefix@|$(prefix)|' -e 's|[@]libdir@|$(libdir)|' \
	    -e 's|[@]includedir@|$(includedir)|' -e 's|[@]datadir@|$(datadir)|' \
	    -e 's|[@]version@|$(PACKAGE_VERSION)|' -e 's|[@]libraries@|$(YAML_LIBS) $(DL_LIBS)|' \
	    "$(srcdir)/packaging/$${file##*/}.in" >"$(DESTDIR)$$file" && \
	  chmod 644 "$(DESTDIR)$$file" || exit; \
	done

uninstall-local:
	for file in $(package_files); do rm -f "$(DESTDIR)$$file"; done
