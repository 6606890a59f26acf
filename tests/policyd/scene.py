"""What is common to the tests of those who watch the real life cycle, and store what they see."""


class Onlooking:
    def __init__(self, site, journal, settings):
        self.site, self.journal, self.settings = site, journal, settings

    def writes(self):
        return self.journal.run("SELECT total_changes()")

    def fill_disk(self, full=True):
        self.journal.run(f"PRAGMA query_only = {full}")

    async def crash(self):
        self.fill_disk()  # So that it writes no last word.
        await self.site.kill_policyd()
        self.fill_disk(False)
