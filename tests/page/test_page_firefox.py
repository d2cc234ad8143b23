"""The main tests of the page again, in the system's Firefox."""

import pytest
import support
from pages import new_tab_fixture, show_fixture, view_fixture  # noqa: F401
from playwright.sync_api import sync_playwright
from test_page_navigation import (  # noqa: F401
    test_a_search_opens_the_call_tree_and_the_views_link_to_each_other,
)
from test_page_timeline import (  # noqa: F401
    test_a_dragged_window_is_used_or_said_not_to_be,
    test_a_moving_imbalance_is_a_diagonal,
)
from test_page_views import (  # noqa: F401
    test_functions_sort_filter_and_open,
    test_memory_over_time_zooms_and_shows_stacks,
    test_the_flame_graph_zooms_searches_and_inverts,
    test_the_overview_names_the_slow_rank_and_the_flawed_ones,
)

NO_NETWORK = {"network.dns.disabled": True, "network.proxy.type": 0}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        firefox = playwright.firefox.launch(
            channel="moz-firefox",
            executable_path=support.tool("firefox-esr"),
            firefox_user_prefs=NO_NETWORK,
        )
        yield firefox
        firefox.close()
