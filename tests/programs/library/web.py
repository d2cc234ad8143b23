"""One small site as WSGI, as ASGI and in Django. Only what is under /api/ is to be profiled."""

import asyncio
import os

from checks import other_work, work
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path
from django.views import View
from profconcat.middleware import ASGIMiddleware, WSGIMiddleware

OPTIONS = {"output": "out/requests.prof", "strip_dirs": True}


def worker():
    return str(os.getpid()).encode()


def serve(route):
    (work if route.startswith("/api/") else other_work)()
    if route.endswith("fail"):
        raise KeyError(route)


def plain_wsgi(environ, start_response):
    def stream():
        serve(environ["PATH_INFO"])
        start_response("200 OK", [])
        yield worker()

    return stream() if environ["PATH_INFO"].endswith("later") else list(stream())


async def plain_asgi(scope, receive, send):
    if scope["type"] == "lifespan":
        for _ in range(2):
            await send({"type": (await receive())["type"] + ".complete"})
        return

    async def later():
        await asyncio.sleep(0.01)
        serve(scope["path"])

    await (asyncio.ensure_future(later()) if scope["path"].endswith("later") else later())
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": worker()})


def chosen_view(request):
    serve(request.path)
    return HttpResponse(worker())


async def chosen_async_view(request):
    await asyncio.sleep(0.01)
    return chosen_view(request)


class ChosenClass(View):
    def get(self, request):
        return chosen_view(request)


def ignored_view(request):
    return chosen_view(request)


urlpatterns = [
    path("api/now", ChosenClass.as_view()),
    path("api/later", chosen_async_view),
    path("api/fail", chosen_view),
    path("other", ignored_view),
]
settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["127.0.0.1"],
    MIDDLEWARE=[
        "django.middleware.common.CommonMiddleware",
        "profconcat.middleware.DjangoMiddleware",
    ],
    PROFCONCAT={**OPTIONS, "match": r"^web\.[cC]hosen"},
)

wsgi = WSGIMiddleware(plain_wsgi, match="^/api/", **OPTIONS)
asgi = ASGIMiddleware(plain_asgi, match="^/api/", **OPTIONS)
wsgi_in_no_hurry = WSGIMiddleware(plain_wsgi, match="^/api/", every=600, **OPTIONS)
asgi_in_no_hurry = ASGIMiddleware(plain_asgi, match="^/api/", every=600, **OPTIONS)
django_wsgi = get_wsgi_application()
django_asgi = get_asgi_application()
