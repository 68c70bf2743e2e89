"""A pool of PostgreSQL connections for asyncio. Each is opened when it is first needed, and again after it breaks."""

import asyncio

import psycopg2
from psycopg2.extensions import POLL_OK, POLL_READ


async def wait_until_done(connection):
    loop = asyncio.get_running_loop()
    while (state := connection.poll()) != POLL_OK:
        add = loop.add_reader if state == POLL_READ else loop.add_writer
        remove = loop.remove_reader if state == POLL_READ else loop.remove_writer
        ready, descriptor = asyncio.Event(), connection.fileno()
        add(descriptor, ready.set)
        try:
            await ready.wait()
        finally:
            remove(descriptor)


class Pool:
    def __init__(self, url, size):
        self.url = url
        self.slots = asyncio.Semaphore(size)
        self.idle = []

    async def connect(self):
        connection = psycopg2.connect(self.url, async_=True, sslmode="disable", gssencmode="disable")
        await wait_until_done(connection)
        return connection

    async def execute(self, query, values):
        async with self.slots:
            connection = self.idle.pop() if self.idle else await self.connect()
            cursor = connection.cursor()
            try:
                cursor.execute(query, values)
                await wait_until_done(connection)
            except psycopg2.IntegrityError:
                raise
            except psycopg2.Error:
                connection.close()
                raise
            finally:
                if not connection.closed:
                    self.idle.append(connection)
