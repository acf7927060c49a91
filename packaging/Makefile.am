pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = gengine.pc

cmakedir = $(libdir)/cmake/gengine
cmake_DATA = gengine-config.cmake gengine-config-version.cmake
$(cmake_DATA): %: packaging/%.in Makefile
	$(AM_V_GEN)sed -e 's|[@]libdir@|$(libdir)|' -e 's|[@]includedir@|$(includedir)|' \
	  -e 's|[@]version@|$(PACKAGE_VERSION)|' $< >$@
CLEANFILES += $(cmake_DATA)
EXTRA_DIST += packaging/gengine-config.cmake.in packaging/gengine-config-version.cmake.in
