# The browser application, compiled in as one script and one style sheet.
add_library(pc_web OBJECT)

# Only main.js runs anything on loading, so only it has to come last.
set(web ${CMAKE_CURRENT_SOURCE_DIR})
file(GLOB modules CONFIGURE_DEPENDS ${web}/*.js)
list(REMOVE_ITEM modules ${web}/main.js ${web}/types.js)
profconcat_embed_joined(pc_web pc_web_script ${modules} ${web}/main.js)
profconcat_embed_joined(pc_web pc_web_style ${web}/page.css)
