"""Well-known places and peoples: capitals alone cannot tell these from other names."""


def _listed(text: str) -> frozenset[str]:
    return frozenset(" ".join(name.split()).lower() for name in text.split(","))


REGIONS = _listed(
    """
    Africa, Antarctica, Asia, Europe, North America, Oceania, South America, America, Argentina, Australia,
    Austria, Bangladesh, Belgium, Brazil, Bulgaria, Canada, Chile, China, Colombia, Costa Rica, Croatia, Cuba,
    Czechia, Denmark, Ecuador, Egypt, England, Estonia, Ethiopia, Finland, France, Germany, Ghana, Greece,
    Hungary, Iceland, India, Indonesia, Iran, Iraq, Ireland, Israel, Italy, Japan, Kenya, Korea, Latvia,
    Lithuania, Malaysia, Malta, Mexico, Morocco, Nepal, Netherlands, New Zealand, Nigeria, Norway, Pakistan,
    Peru, Philippines, Poland, Portugal, Romania, Russia, Saudi Arabia, Scotland, Serbia, Slovakia, Slovenia,
    South Africa, South Korea, Spain, Sri Lanka, Sweden, Switzerland, Taiwan, Thailand, Turkey, UAE, UK,
    Ukraine, United Kingdom, United States, US, USA, Venezuela, Vietnam, Wales, Alaska, Arizona, California,
    Colorado, Florida, Hawaii, Illinois, Massachusetts, Michigan, New Jersey, Ohio, Ontario, Oregon, Texas
    """
)
CITIES = _listed(
    """
    Abu Dhabi, Accra, Addis Ababa, Adelaide, Amsterdam, Ankara, Antwerp, Athens, Atlanta, Auckland, Austin,
    Baltimore, Bangalore, Bangkok, Barcelona, Basel, Beijing, Beirut, Belfast, Belgrade, Bengaluru, Bergen,
    Berlin, Bern, Birmingham, Bogota, Bologna, Bordeaux, Boston, Bratislava, Brisbane, Bristol, Brooklyn,
    Brussels, Bucharest, Budapest, Buenos Aires, Busan, Cairo, Calgary, Cambridge, Cape Town, Cardiff,
    Casablanca, Chengdu, Chennai, Chicago, Cologne, Copenhagen, Dallas, Delhi, Denver, Detroit, Dhaka, Doha,
    Dresden, Dubai, Dublin, Dusseldorf, Edinburgh, Florence, Frankfurt, Geneva, Glasgow, Gothenburg,
    Guadalajara, Guangzhou, Hamburg, Hangzhou, Hanoi, Havana, Helsinki, Ho Chi Minh City, Hong Kong, Honolulu,
    Houston, Hyderabad, Istanbul, Jakarta, Jerusalem, Johannesburg, Karachi, Kobe, Kolkata, Krakow,
    Kuala Lumpur, Kyiv, Kyoto, LA, Lagos, Lahore, Las Vegas, Leeds, Leipzig, Lima, Lisbon, Liverpool,
    Ljubljana, London, Los Angeles, Luxembourg, Lyon, Madrid, Malaga, Malmo, Manchester, Manila, Marseille,
    Medellin, Melbourne, Mexico City, Miami, Milan, Minneapolis, Montreal, Moscow, Mumbai, Munich, Nairobi,
    Naples, Nashville, New Delhi, New Orleans, New York, New York City, NYC, Oakland, Orlando, Osaka, Oslo,
    Ottawa, Oxford, Paris, Perth, Philadelphia, Phoenix, Pittsburgh, Portland, Porto, Prague, Pune, Reykjavik,
    Riga, Rio de Janeiro, Riyadh, Rome, Rotterdam, Sacramento, Salt Lake City, San Antonio, San Diego,
    San Francisco, San Jose, Santiago, Sao Paulo, Seattle, Seoul, Seville, SF, Shanghai, Shenzhen, Singapore,
    Sofia, Stockholm, Stuttgart, Sydney, Taipei, Tallinn, Tehran, Tel Aviv, Tokyo, Toronto, Toulouse, Turin,
    Utrecht, Valencia, Vancouver, Venice, Vienna, Vilnius, Warsaw, Washington, Wellington, Zagreb, Zurich
    """
)
PEOPLES = _listed(
    """
    African, American, Arab, Argentinian, Asian, Australian, Austrian, Belgian, Black, Brazilian, British,
    Buddhist, Canadian, Catholic, Chilean, Chinese, Colombian, Cuban, Czech, Danish, Dutch, Egyptian, English,
    European, Filipino, Filipina, Finnish, French, German, Greek, Hindu, Hungarian, Indian, Indonesian,
    Iranian, Irish, Israeli, Italian, Japanese, Jewish, Kenyan, Korean, Mexican, Moroccan, Muslim, Nigerian,
    Norwegian, Pakistani, Persian, Polish, Portuguese, Romanian, Russian, Scottish, Spanish, Swedish, Swiss,
    Taiwanese, Thai, Turkish, Ukrainian, Vietnamese, Welsh
    """
)
